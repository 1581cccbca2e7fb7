# MultiStyle-SSDG without each of the paper's four components. Also its Figure 8.
# dassl-ssdg ablate --study multistyle_table4 --root DATA [--short]
TITLE: MultiStyle-SSDG, Table 4
DATASET: isic2019
SHORT_DATASET: isic64
SEEDS: [42, 123, 456, 777, 999]
PUBLISHED_IN: Tissir et al. (Mathematics 13(17), 2763), Table 4
SET:
  TEST.SHIFTS: [style, background, corruption]  # in all of this paper's studies, so that they share runs
TRAINER: MultiStyle-SSDG
METRICS: [accuracy, balanced_accuracy]
ROWS:
  - NAME: full
    PUBLISHED: 80.4
  - NAME: without the entropy filter
    SET: {TRAINER.FILTERS.entropy: off}
    PUBLISHED: 77.3
  - NAME: without conformity
    SET: {TRAINER.FILTERS.prototype_conformity: off, TRAINER.LOSSES.prototype_conformity: off}
    PUBLISHED: 77.8
  - NAME: without the attention heads
    SET: {MODEL.HEAD: linear}
    PUBLISHED: 78.6
  - NAME: without the contrastive loss
    SET: {TRAINER.LOSSES.supervised_contrastive: off}
    PUBLISHED: 78.9
  - NAME: without all four
    SET:
      MODEL.HEAD: linear
      TRAINER.FILTERS: {entropy: off, prototype_conformity: off}
      TRAINER.LOSSES: {prototype_conformity: off, supervised_contrastive: off}
    PUBLISHED: 72.4
