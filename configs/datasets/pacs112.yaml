# PACS-112: the benchmark's rates at half the size and a quarter of the epochs. Not for published comparisons.
_BASE_: pacs.yaml
INPUT: {SIZE: 112}
OPTIM: {MAX_EPOCH: 10}
