# RSC (Huang et al., 2020): labelled images alone, with their most telling features hidden.
_BASE_: supervised.yaml
TRAINER:
  NAME: RSC
  LOSSES: {self_challenging: on}
