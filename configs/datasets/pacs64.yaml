# PACS-64: a short protocol for development, a few minutes on a CPU. Not for published comparisons.
_BASE_: pacs.yaml
INPUT: {SIZE: 64}
OPTIM: {LR: 0.001, HEAD_LR: none, MAX_EPOCH: 2}
