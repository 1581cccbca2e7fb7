# MultiMatch beside other semi-supervised methods, at 10 and 5 labels per class and domain.
# dassl-ssdg ablate --study multimatch_table1_office_home --root DATA [--short]
TITLE: MultiMatch, Table I on Office-Home
DATASET: office_home
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table I
BUDGETS: [10 per class, 5 per class]
REFERENCE: FixMatch
ROWS:
  - TRAINER: MeanTeacher
    PUBLISHED:
      10 per class: {art: 49.92, clipart: 43.42, product: 64.61, real_world: 68.79, average: 56.69}
      5 per class: {art: 44.65, clipart: 39.15, product: 59.18, real_world: 62.98, average: 51.49}
  - TRAINER: EntMin
    PUBLISHED:
      10 per class: {art: 51.92, clipart: 44.92, product: 66.85, real_world: 70.52, average: 58.55}
      5 per class: {art: 48.11, clipart: 41.72, product: 62.41, real_world: 63.97, average: 54.05}
  - TRAINER: FlexMatch
    PUBLISHED:
      10 per class: {art: 25.63, clipart: 28.25, product: 37.98, real_world: 36.15, average: 32.00}
      5 per class: {art: 19.04, clipart: 26.16, product: 30.81, real_world: 23.00, average: 24.75}
  - TRAINER: DebiasPL
    PUBLISHED:
      10 per class: {art: 44.71, clipart: 38.62, product: 64.42, real_world: 68.39, average: 54.04}
      5 per class: {art: 41.41, clipart: 33.45, product: 58.77, real_world: 60.59, average: 48.56}
  - TRAINER: FixMatch
    SET: {TRAINER.STYLE_ENGINE: adain}  # the paper restyles its strong view too
    PUBLISHED:
      10 per class: {art: 49.90, clipart: 50.98, product: 63.79, real_world: 66.75, average: 57.86}
      5 per class: {art: 46.60, clipart: 48.74, product: 59.65, real_world: 63.21, average: 54.55}
  - TRAINER: StyleMatch
    PUBLISHED:
      10 per class: {art: 52.82, clipart: 51.60, product: 65.31, real_world: 68.61, average: 59.59}
      5 per class: {art: 51.53, clipart: 50.00, product: 60.88, real_world: 64.47, average: 56.72}
  - TRAINER: MultiMatch
    PUBLISHED:
      10 per class: {art: 56.32, clipart: 52.76, product: 68.94, real_world: 72.28, average: 62.57}
      5 per class: {art: 53.71, clipart: 50.21, product: 63.99, real_world: 67.81, average: 58.93}
