# What `balanced` and the unlabelled images each add on HAM10000, with a frozen DINOv2-S.
# dassl-ssdg ablate --study balanced_ham --root DATA
TITLE: HAM10000 with a frozen DINOv2-S
DATASET: ham10000
CONFIG_FILE: [frozen_dinov2, balanced]
SET: {MODEL.BACKBONE.DRAWS: 1}
SEEDS: [1, 2, 3, 4, 5]
METRICS: [balanced_accuracy, accuracy, auc, calibration_error, unscaled_calibration_error, val.balanced_accuracy]
REFERENCE: Supervised
ROWS:
  - NAME: Supervised, without balanced
    TRAINER: Supervised
    SET:
      TRAINER: {CRITERION: cross_entropy, AVERAGING: none, EMA_DECAY: 0.999}
      TEST.SELECTION_METRIC: accuracy
  - TRAINER: Supervised
  - TRAINER: FixMatch
  - TRAINER: PriorMatch
