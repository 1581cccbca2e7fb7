# The quality of pseudo-labels; the report's figure by epoch is the paper's Figure 5.
# dassl-ssdg ablate --study multimatch_table4 --root DATA [--short]
TITLE: MultiMatch, Table IV and Figure 5
DATASET: pacs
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
      pseudo_labels.macro_precision: 88.83
      pseudo_labels.macro_recall: 89.52
      pseudo_labels.macro_f1: 89.26
  - TRAINER: StyleMatch
    PUBLISHED:
      pseudo_labels.macro_precision: 90.84
      pseudo_labels.macro_recall: 91.52
      pseudo_labels.macro_f1: 91.35
  - NAME: train local
    SET: {TRAINER.PSEUDO_LABELER.FUSION: local}
    PUBLISHED:
      pseudo_labels.macro_precision: 90.17
      pseudo_labels.macro_recall: 90.86
      pseudo_labels.macro_f1: 90.63
  - NAME: train max
    PUBLISHED:
      pseudo_labels.macro_precision: 92.23
      pseudo_labels.macro_recall: 92.82
      pseudo_labels.macro_f1: 92.70
