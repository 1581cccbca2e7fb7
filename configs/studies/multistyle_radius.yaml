# The sensitivity to the conformity filter's radius (the paper's section 4.4).
# dassl-ssdg ablate --study multistyle_radius --root DATA [--short]
TITLE: MultiStyle-SSDG, conformity radius
DATASET: isic2019
SHORT_DATASET: isic64
SEEDS: [42, 123, 456, 777, 999]
SET:
  TEST.SHIFTS: [style, background, corruption]  # in all of this paper's studies, so that they share runs
TRAINER: MultiStyle-SSDG
METRICS: [val.accuracy, keep_rate]
GRID:
  TRAINER.FILTERS.prototype_conformity.RADIUS: [0.5, 0.7, 0.9]
