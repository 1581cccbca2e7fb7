# MultiMatch with a shared BatchNorm, and with a shared classifier.
# dassl-ssdg ablate --study multimatch_table5 --root DATA [--short]
TITLE: MultiMatch, Table V
DATASET: pacs
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table V
TRAINER: MultiMatch
ROWS:
  - NAME: MultiMatch
    PUBLISHED: {photo: 93.25, art_painting: 83.30, cartoon: 73.00, sketch: 76.74, average: 81.57}
  - NAME: shared BN
    SET: {MODEL.NORM: shared_bn}
    PUBLISHED: {photo: 91.62, art_painting: 82.09, cartoon: 73.10, sketch: 73.70, average: 80.13}
  - NAME: shared classifier
    SET: {MODEL.HEAD: linear}
    PUBLISHED: {photo: 91.07, art_painting: 78.10, cartoon: 71.12, sketch: 76.12, average: 79.10}
