# DINOv2-S adapted by LoRA, for images unlike everyday ones. Lay it over any dataset file:
# dassl-ssdg train --trainer Supervised --dataset-config-file ham10000 --config-file lora_dinov2 --root DATA --target-domains rosendahl
INPUT: {SIZE: 224, TEST_FIT: squash}
MODEL:
  BACKBONE: {NAME: dinov2_small}
  TUNING: {NAME: lora}
  NORM: shared_bn  # there is no BatchNorm to give each task
OPTIM: {NAME: adamw, LR: 0.001, HEAD_LR: none, WEIGHT_DECAY: 0.01, WARMUP: 0.1}
TRAIN: {MAX_STEPS: 500}
