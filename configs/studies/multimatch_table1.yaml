# MultiMatch beside other semi-supervised methods, at 10 and 5 labels per class and domain.
# dassl-ssdg ablate --study multimatch_table1 --root DATA [--short]
TITLE: MultiMatch, Table I
DATASET: pacs
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table I
SET: {TRAINER.STYLE_ENGINE: adain}  # the paper restyles the strong view of its FixMatch too
BUDGETS: [210 labels, 105 labels]
ROWS:
  - TRAINER: FixMatch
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
