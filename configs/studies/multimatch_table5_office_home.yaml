# MultiMatch with a shared BatchNorm, and with a shared classifier.
# dassl-ssdg ablate --study multimatch_table5_office_home --root DATA [--short]
TITLE: MultiMatch, Table V on Office-Home
DATASET: office_home
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table V
TRAINER: MultiMatch
ROWS:
  - NAME: MultiMatch
    PUBLISHED: {art: 56.32, clipart: 52.76, product: 68.94, real_world: 72.28, average: 62.57}
  - NAME: shared BN
    SET: {MODEL.NORM: shared_bn}
    PUBLISHED: {art: 55.30, clipart: 51.65, product: 68.01, real_world: 71.56, average: 61.63}
  - NAME: shared classifier
    SET: {MODEL.HEAD: linear}
    PUBLISHED: {art: 54.68, clipart: 52.28, product: 67.38, real_world: 71.22, average: 61.39}
