# DAEL (Zhou et al., arXiv 2003.07325): an expert for each domain, taught by the others' mean.
_BASE_: supervised.yaml
MODEL:
  NORM: {NAME: shared_bn, PER_DOMAIN: on}
  HEAD: experts
TRAINER:
  NAME: DAEL
  LOSSES: {expert_consistency: on}
