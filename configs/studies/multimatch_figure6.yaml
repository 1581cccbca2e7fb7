# MultiMatch and StyleMatch by label budget. The paper gives few of these numbers in its text.
# dassl-ssdg ablate --study multimatch_figure6 --root DATA [--short]
TITLE: MultiMatch, Figure 6
DATASET: pacs
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), the text on Figure 6
SET: {DATASET.CAP_LABELS: on}  # sketch has only 71 houses to train on
BUDGETS: [5 per class, 10 per class, 20 per class, 40 per class, 80 per class, 160 per class, all]
ROWS:
  - TRAINER: StyleMatch
    PUBLISHED:
      160 per class: 82.33
  - TRAINER: MultiMatch
    PUBLISHED:
      160 per class: 83.43
