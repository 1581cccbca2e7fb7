# The ImageNet network's features: with a frozen backbone, the report's t-SNE shows them untrained.
# dassl-ssdg ablate --study multimatch_figure4 --root DATA [--short]
TITLE: MultiMatch, Figure 4
DATASET: pacs
SHORT_DATASET: pacs64
TARGETS: [sketch]
ROWS:
  - NAME: ImageNet features, one step of the classifier
    TRAINER: Supervised
    SET: {MODEL.BACKBONE.FROZEN: on, TRAIN.MAX_STEPS: 1}
