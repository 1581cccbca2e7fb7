# UPLM (arXiv 2401.13965): FixMatch with an uncertainty gate and a mean of three models.
_BASE_: fixmatch.yaml
MODEL:
  NORM: {PER_DOMAIN: off}  # it uses no domain labels
TRAINER:
  NAME: UPLM
  RELABEL_LABELED: off
  FILTERS: {uncertainty: on}
  AVERAGING: best_last_ema
