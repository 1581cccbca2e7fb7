# Recipes on a frozen DINOv2-S, at 10 labels and at 1 per class and domain. Choose among them by val.accuracy.
# dassl-ssdg ablate --study frozen_pacs --root DATA --jobs 2
TITLE: PACS with a frozen DINOv2-S
DATASET: pacs
CONFIG_FILE: frozen_dinov2
SEEDS: [1, 2, 3, 4, 5]
BUDGETS: [210 labels, 21 labels]
METRICS: [accuracy, val.accuracy]
ROWS:
  - TRAINER: Supervised
  - TRAINER: FixMatch
  - TRAINER: MultiMatch
  - TRAINER: DebiasPL
  - TRAINER: FreeMatch
  - NAME: FreeMatch, stochastic head
    TRAINER: FreeMatch
    SET: {MODEL.HEAD: stochastic}
