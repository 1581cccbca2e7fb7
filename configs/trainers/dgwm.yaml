# DGWM (arXiv 2409.03509): FixMatch with a classifier that is modulated for each domain.
_BASE_: fixmatch.yaml
MODEL:
  HEAD: modulated
TRAINER:
  NAME: DGWM
