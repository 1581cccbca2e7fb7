# SNR (Jin et al., arXiv 2101.00588): style normalisation and restitution after three stages.
_BASE_: supervised.yaml
MODEL:
  INSERTS: {snr: on}
TRAINER:
  NAME: SNR
  LOSSES: {restitution: on}
