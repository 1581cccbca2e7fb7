# The labelled images alone, with batch statistics and a loss term for each source domain.
MODEL:
  NORM: {NAME: shared_bn, PER_DOMAIN: on}
TRAINER:
  NAME: Supervised
  PSEUDO_LABELER: none
  LOSSES: {supervised: on}
