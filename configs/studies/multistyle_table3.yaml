# MultiStyle-SSDG beside its baselines, which the paper trains with SGD. Also its Figure 3.
# dassl-ssdg ablate --study multistyle_table3 --root DATA [--short]
TITLE: MultiStyle-SSDG, Table 3
DATASET: isic2019
SHORT_DATASET: isic64
SEEDS: [42, 123, 456, 777, 999]
PUBLISHED_IN: Tissir et al. (Mathematics 13(17), 2763), Table 3
SET:
  TEST.SHIFTS: [style, background, corruption]  # in all of this paper's studies, so that they share runs
BUDGETS: [5%, 10%]
METRICS: [accuracy, balanced_accuracy]
ROWS:
  - TRAINER: FixMatch
    SET: {OPTIM: {NAME: sgd, LR: 0.03, WEIGHT_DECAY: 5e-4}}
    PUBLISHED: {5%: 73.64, 10%: 75.03}
  - TRAINER: StyleMatch
    SET: {OPTIM: {NAME: sgd, LR: 0.03, WEIGHT_DECAY: 5e-4}}
    PUBLISHED: {5%: 75.10, 10%: 76.90}
  - TRAINER: UPLM
    SET:
      OPTIM: {NAME: sgd, LR: 0.03, WEIGHT_DECAY: 5e-4}
      TRAINER.FILTERS.uncertainty.PASSES: 5
    PUBLISHED: {5%: 76.20, 10%: 78.30}
  - TRAINER: MultiStyle-SSDG
    PUBLISHED: {5%: 78.62, 10%: 80.36}
