# FACT (Xu et al., arXiv 2105.11120): Fourier amplitude mixing, and a teacher that sees the other image.
_BASE_: supervised.yaml
TRAINER:
  NAME: FACT
  STYLE_ENGINE: fourier
  LOSSES: {supervised: {WEIGHT: 0.5}, restyled_supervised: on, co_teacher: on}
  VIEWS:
    style: {restyle: {STRENGTH: 1, RANDOM_STRENGTH: on}}
