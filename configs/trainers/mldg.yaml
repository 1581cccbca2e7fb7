# MLDG (Li et al., arXiv 1710.03463): each step is judged on a domain that it left out.
_BASE_: supervised.yaml
TRAINER:
  NAME: MLDG
  UPDATE_RULE: mldg
