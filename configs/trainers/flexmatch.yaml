# FlexMatch (Zhang et al., 2021): a lower threshold for classes that are learned less.
_BASE_: fixmatch.yaml
TRAINER:
  NAME: FlexMatch
  FILTERS: {confidence: off, curriculum: on}
