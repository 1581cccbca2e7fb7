# MultiMatch's components: the tasks, fusion in training and fusion in testing.
# dassl-ssdg ablate --study multimatch_table2_office_home --root DATA [--short]
TITLE: MultiMatch, Table II on Office-Home
DATASET: office_home
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table II
TRAINER: MultiMatch
SET: {TRAINER.STYLE_ENGINE: adain}  # the paper restyles the strong view of its FixMatch too
ROWS:
  - TRAINER: FixMatch
    PUBLISHED: {art: 49.90, clipart: 50.98, product: 63.79, real_world: 66.75, average: 57.86}
  - NAME: train local, test global
    SET: {TRAINER.PSEUDO_LABELER.FUSION: local, TEST.FUSION: global}
    PUBLISHED: {art: 55.04, clipart: 51.24, product: 67.41, real_world: 71.21, average: 61.23}
  - NAME: train local, test avg
    SET: {TRAINER.PSEUDO_LABELER.FUSION: local, TEST.FUSION: avg}
    PUBLISHED: {art: 56.13, clipart: 51.70, product: 68.20, real_world: 71.71, average: 61.94}
  - NAME: train max, test global
    SET: {TRAINER.PSEUDO_LABELER.FUSION: max, TEST.FUSION: global}
    PUBLISHED: {art: 55.31, clipart: 52.36, product: 68.17, real_world: 71.58, average: 61.86}
  - NAME: train max, test avg
    SET: {TRAINER.PSEUDO_LABELER.FUSION: max, TEST.FUSION: avg}
    PUBLISHED: {art: 56.32, clipart: 52.76, product: 68.94, real_world: 72.28, average: 62.57}
