# ISIC-64: a short protocol for development, a few minutes on a CPU. Not for published comparisons.
_BASE_: isic2019.yaml
INPUT: {SIZE: 64}
MODEL: {BACKBONE: resnet18}
TRAIN: {MAX_STEPS: 300, PATIENCE: 0}
TEST: {FINAL_MODEL: last_step}
