# MultiMatch beside other semi-supervised methods, at 10 and 5 labels per class and domain.
# dassl-ssdg ablate --study multimatch_table1 --root DATA [--short]
TITLE: MultiMatch, Table I
DATASET: pacs
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table I
BUDGETS: [210 labels, 105 labels]
REFERENCE: FixMatch
ROWS:
  - TRAINER: MeanTeacher
    PUBLISHED:
      210 labels: {photo: 85.95, art_painting: 62.41, cartoon: 57.94, sketch: 47.66, average: 63.49}
      105 labels: {photo: 73.54, art_painting: 56.00, cartoon: 52.64, sketch: 36.97, average: 54.79}
  - TRAINER: EntMin
    PUBLISHED:
      210 labels: {photo: 89.39, art_painting: 72.77, cartoon: 70.55, sketch: 54.38, average: 71.77}
      105 labels: {photo: 79.99, art_painting: 67.01, cartoon: 65.67, sketch: 47.96, average: 65.16}
  - TRAINER: FlexMatch
    PUBLISHED:
      210 labels: {photo: 66.04, art_painting: 48.44, cartoon: 60.79, sketch: 53.23, average: 57.13}
      105 labels: {photo: 61.80, art_painting: 23.83, cartoon: 37.28, sketch: 48.09, average: 42.75}
  - TRAINER: DebiasPL
    PUBLISHED:
      210 labels: {photo: 93.23, art_painting: 74.60, cartoon: 67.23, sketch: 63.49, average: 74.64}
      105 labels: {photo: 89.52, art_painting: 65.52, cartoon: 54.09, sketch: 29.22, average: 59.59}
  - TRAINER: FixMatch
    SET: {TRAINER.STYLE_ENGINE: adain}  # the paper restyles its strong view too
    PUBLISHED:
      210 labels: {photo: 87.40, art_painting: 76.85, cartoon: 69.40, sketch: 77.68, average: 77.83}
      105 labels: {photo: 86.15, art_painting: 74.34, cartoon: 69.08, sketch: 73.11, average: 75.67}
  - TRAINER: StyleMatch
    PUBLISHED:
      210 labels: {photo: 90.04, art_painting: 79.43, cartoon: 73.75, sketch: 78.40, average: 80.41}
      105 labels: {photo: 89.25, art_painting: 78.54, cartoon: 74.44, sketch: 79.06, average: 80.32}
  - TRAINER: MultiMatch
    PUBLISHED:
      210 labels: {photo: 93.25, art_painting: 83.30, cartoon: 73.00, sketch: 76.74, average: 81.57}
      105 labels: {photo: 90.66, art_painting: 82.43, cartoon: 72.43, sketch: 74.64, average: 80.04}
