# The quality of pseudo-labels; the report's figure by epoch is the paper's Figure 5.
# dassl-ssdg ablate --study multimatch_table4_office_home --root DATA [--short]
TITLE: MultiMatch, Table IV and Figure 5 on Office-Home
DATASET: office_home
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table IV
TRAINER: MultiMatch
SET: {TRAINER.STYLE_ENGINE: adain}  # the paper restyles the strong view of its FixMatch too
METRICS: [pseudo_labels.macro_f1, pseudo_labels.macro_precision, pseudo_labels.macro_recall, keep_rate]
ROWS:
  - TRAINER: FixMatch
    PUBLISHED:
      pseudo_labels.macro_precision: 71.05
      pseudo_labels.macro_recall: 69.97
      pseudo_labels.macro_f1: 69.14
  - TRAINER: StyleMatch
    PUBLISHED:
      pseudo_labels.macro_precision: 72.67
      pseudo_labels.macro_recall: 71.41
      pseudo_labels.macro_f1: 70.68
  - NAME: train local
    SET: {TRAINER.PSEUDO_LABELER.FUSION: local}
    PUBLISHED:
      pseudo_labels.macro_precision: 72.22
      pseudo_labels.macro_recall: 71.25
      pseudo_labels.macro_f1: 70.41
  - NAME: train max
    PUBLISHED:
      pseudo_labels.macro_precision: 74.86
      pseudo_labels.macro_recall: 73.76
      pseudo_labels.macro_f1: 73.07
