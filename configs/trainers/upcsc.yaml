# UPCSC (arXiv 2503.13915): FixMatch with a contrastive loss that also uses unconfident images.
_BASE_: fixmatch.yaml
MODEL:
  HEAD: {BIAS: off}
TRAINER:
  NAME: UPCSC
  LOSSES: {proxy_contrastive: {WEIGHT: 0.333333}}  # the official code adds it once to a sum of three domains
