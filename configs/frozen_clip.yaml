# A frozen CLIP ViT-B/32 with a head that starts from the classes' names. Lay it over any dataset file:
# dassl-ssdg train --trainer FixMatch --dataset-config-file pacs --config-file frozen_clip --root DATA --target-domains photo
_BASE_: frozen_dinov2.yaml
MODEL:
  BACKBONE: {NAME: clip_b32}
  HEAD: {NAME: text}
OPTIM: {LR: 0.003}
TRAIN: {MAX_STEPS: 500}
TRAINER:
  VIEWS:
    strong: []  # so each image goes through the backbone once, and consistency is plain self-training
