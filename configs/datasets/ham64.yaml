# HAM-64: a short protocol for development, a few minutes on a CPU. Not for published comparisons.
_BASE_: ham10000.yaml
INPUT: {SIZE: 64}
MODEL: {BACKBONE: resnet18}
TRAIN: {MAX_STEPS: 300, PATIENCE: 0}
TEST: {FINAL_MODEL: last_step}
