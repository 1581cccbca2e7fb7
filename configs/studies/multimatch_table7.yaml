# MultiMatch with every label, beside supervised methods.
# dassl-ssdg ablate --study multimatch_table7 --root DATA [--short]
TITLE: MultiMatch, Table VII on Office-Home
DATASET: office_home
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table VII
TRAINER: MultiMatch
BUDGETS: [all]
ROWS:
  - NAME: MultiMatch
    PUBLISHED: {art: 59.71, clipart: 56.25, product: 74.28, real_world: 75.70, average: 66.49}
  - TRAINER: RSC
    PUBLISHED: {art: 58.42, clipart: 47.90, product: 71.63, real_world: 74.54, average: 63.12}
  - TRAINER: DAEL
    PUBLISHED: {art: 59.40, clipart: 55.10, product: 74.00, real_world: 75.70, average: 66.05}
  - TRAINER: SNR
    PUBLISHED: {art: 61.20, clipart: 53.70, product: 74.20, real_world: 75.10, average: 66.10}
  - TRAINER: FSDCL
    PUBLISHED: {art: 60.24, clipart: 53.54, product: 74.36, real_world: 76.66, average: 66.20}
  - TRAINER: FACT
    PUBLISHED: {art: 60.34, clipart: 54.85, product: 74.48, real_world: 76.55, average: 66.56}
