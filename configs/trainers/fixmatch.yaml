# FixMatch (Sohn et al., 2020), as the SSDG benchmark runs it: StyleMatch's v4.
_BASE_: supervised.yaml
MODEL:
  NORM: {NAME: shared_bn, PER_DOMAIN: on}  # batch statistics and a loss term for each domain
TRAINER:
  NAME: FixMatch
  RELABEL_LABELED: on
  PSEUDO_LABELER: weak_view
  FILTERS: {confidence: on}
  LOSSES: {consistency: on}
