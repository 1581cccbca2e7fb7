# BlendMatch, this toolkit's own recipe: StyleMatch's head and style view, with FreeMatch's thresholds.
_BASE_: stylematch.yaml
TRAINER:
  NAME: BlendMatch
  FILTERS: {confidence: off, self_adaptive: on}
  LOSSES: {fairness: on}
