# FreeMatch (Wang et al., 2023): thresholds that follow the model's confidence.
_BASE_: fixmatch.yaml
TRAINER:
  NAME: FreeMatch
  FILTERS: {confidence: off, self_adaptive: on}
  LOSSES: {fairness: on}
