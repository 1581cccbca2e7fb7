# MultiMatch with every label, beside supervised methods.
# dassl-ssdg ablate --study multimatch_table6 --root DATA [--short]
TITLE: MultiMatch, Table VI
DATASET: pacs
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table VI
TRAINER: MultiMatch
BUDGETS: [all]
ROWS:
  - NAME: MultiMatch
    PUBLISHED: {photo: 95.79, art_painting: 84.44, cartoon: 75.83, sketch: 82.82, average: 84.72}
  - TRAINER: MLDG
    PUBLISHED: {photo: 94.30, art_painting: 79.50, cartoon: 77.30, sketch: 71.50, average: 80.65}
  - TRAINER: MASF
    PUBLISHED: {photo: 94.99, art_painting: 80.29, cartoon: 77.17, sketch: 71.69, average: 81.04}
  - TRAINER: MetaReg
    PUBLISHED: {photo: 95.50, art_painting: 83.70, cartoon: 77.20, sketch: 70.30, average: 81.68}
  - TRAINER: SNR
    PUBLISHED: {photo: 94.50, art_painting: 80.30, cartoon: 78.20, sketch: 74.10, average: 81.80}
  - NAME: VDN
    RUN: off
    PUBLISHED: {photo: 94.00, art_painting: 82.60, cartoon: 78.50, sketch: 82.70, average: 84.45}
  - TRAINER: FACT
    PUBLISHED: {photo: 95.15, art_painting: 85.37, cartoon: 78.38, sketch: 79.15, average: 84.51}
