# Entropy minimisation (Grandvalet and Bengio, 2004).
_BASE_: supervised.yaml
TRAINER:
  NAME: EntMin
  LOSSES: {entropy_minimization: on}
