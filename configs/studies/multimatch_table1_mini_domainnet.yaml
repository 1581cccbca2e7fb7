# MultiMatch beside other semi-supervised methods, at 10 and 5 labels per class and domain.
# dassl-ssdg ablate --study multimatch_table1_mini_domainnet --root DATA [--short]
TITLE: MultiMatch, Table I on miniDomainNet
DATASET: mini_domainnet
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table I
BUDGETS: [10 per class, 5 per class]
REFERENCE: FixMatch
ROWS:
  - TRAINER: MeanTeacher
    PUBLISHED:
      10 per class: {clipart: 46.75, painting: 49.48, real: 60.98, sketch: 37.05, average: 48.56}
      5 per class: {clipart: 39.01, painting: 42.92, real: 54.40, sketch: 31.13, average: 41.87}
  - TRAINER: EntMin
    PUBLISHED:
      10 per class: {clipart: 46.96, painting: 49.59, real: 61.10, sketch: 37.26, average: 48.73}
      5 per class: {clipart: 39.39, painting: 43.35, real: 54.80, sketch: 31.72, average: 42.32}
  - TRAINER: FlexMatch
    PUBLISHED:
      10 per class: {clipart: 38.97, painting: 32.44, real: 39.34, sketch: 11.82, average: 30.64}
      5 per class: {clipart: 13.80, painting: 20.52, real: 17.88, sketch: 20.40, average: 18.15}
  - TRAINER: DebiasPL
    PUBLISHED:
      10 per class: {clipart: 54.18, painting: 54.27, real: 57.53, sketch: 47.93, average: 53.48}
      5 per class: {clipart: 50.87, painting: 52.11, real: 51.86, sketch: 44.61, average: 49.86}
  - TRAINER: FixMatch
    SET: {TRAINER.STYLE_ENGINE: adain}  # the paper restyles its strong view too
    PUBLISHED:
      10 per class: {clipart: 51.22, painting: 54.99, real: 59.53, sketch: 52.45, average: 54.55}
      5 per class: {clipart: 47.23, painting: 52.88, real: 55.99, sketch: 52.88, average: 52.24}
  - TRAINER: StyleMatch
    PUBLISHED:
      10 per class: {clipart: 52.76, painting: 56.15, real: 58.72, sketch: 52.89, average: 55.13}
      5 per class: {clipart: 46.30, painting: 52.63, real: 54.65, sketch: 50.59, average: 51.04}
  - TRAINER: MultiMatch
    PUBLISHED:
      10 per class: {clipart: 56.13, painting: 59.15, real: 63.68, sketch: 56.18, average: 58.79}
      5 per class: {clipart: 50.99, painting: 56.03, real: 58.53, sketch: 52.88, average: 54.61}
