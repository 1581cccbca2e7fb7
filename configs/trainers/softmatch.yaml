# SoftMatch (Chen et al., 2023): a Gaussian weight in place of a threshold.
_BASE_: fixmatch.yaml
TRAINER:
  NAME: SoftMatch
  FILTERS: {confidence: off, soft_gaussian: on}
