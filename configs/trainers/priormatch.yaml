# PriorMatch, our own recipe for rare classes: every image keeps a soft pseudo-label, held to its domain's class shares.
_BASE_: fixmatch.yaml
TRAINER:
  NAME: PriorMatch
  RELABEL_LABELED: off
  ALIGNER: domain_priors
  FILTERS: {confidence: off}  # a threshold would keep little but the largest class
  LOSSES: {consistency: off, distillation: on}
