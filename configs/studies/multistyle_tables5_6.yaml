# Accuracy under three shifts. They are our own simulations, not the images of the paper.
# dassl-ssdg ablate --study multistyle_tables5_6 --root DATA [--short]
TITLE: MultiStyle-SSDG, Tables 5 and 6
DATASET: isic2019
SHORT_DATASET: isic64
SEEDS: [42, 123, 456, 777, 999]
PUBLISHED_IN: Tissir et al. (Mathematics 13(17), 2763), Tables 5 and 6
SET:
  TEST.SHIFTS: [style, background, corruption]  # in all of this paper's studies, so that they share runs
BUDGETS: [5%, 10%]
METRICS: [style.accuracy, background.accuracy, corruption.accuracy]
ROWS:
  - TRAINER: FixMatch
    SET: {OPTIM: {NAME: sgd, LR: 0.03, WEIGHT_DECAY: 5e-4}}
    PUBLISHED:
      5%: {style.accuracy: 73.64, background.accuracy: 70.50, corruption.accuracy: 68.90}
      10%: {style.accuracy: 75.03, background.accuracy: 72.00, corruption.accuracy: 70.00}
  - TRAINER: StyleMatch
    SET: {OPTIM: {NAME: sgd, LR: 0.03, WEIGHT_DECAY: 5e-4}}
    PUBLISHED:
      5%: {style.accuracy: 75.10, background.accuracy: 71.30, corruption.accuracy: 69.20}
      10%: {style.accuracy: 76.90, background.accuracy: 73.20, corruption.accuracy: 71.00}
  - TRAINER: MultiStyle-SSDG
    PUBLISHED:
      5%: {style.accuracy: 78.20, background.accuracy: 74.40, corruption.accuracy: 71.30}
      10%: {style.accuracy: 80.10, background.accuracy: 76.30, corruption.accuracy: 74.00}
