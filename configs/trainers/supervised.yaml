# Cross-entropy on the labelled images alone, all source domains pooled.
TRAINER:
  NAME: Supervised
  PSEUDO_LABELER: none
  LOSSES: {supervised: on}
