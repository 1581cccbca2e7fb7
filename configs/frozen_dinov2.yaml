# A frozen DINOv2-S with cached features, so that a whole study fits a laptop. Lay it over any dataset file:
# dassl-ssdg train --trainer FixMatch --dataset-config-file pacs --config-file frozen_dinov2 --root DATA --target-domains photo
# The papers fine-tune a ResNet, so their numbers are not comparable. docs/frozen.md says how this was chosen.
INPUT: {SIZE: 224, TEST_FIT: squash}  # as in training, so that an image has one plain feature
MODEL:
  BACKBONE: {NAME: dinov2_small, FROZEN: on, DRAWS: 2}
  NORM: shared_bn  # there is no BatchNorm to give each task
OPTIM: {NAME: sgd, LR: 0.01, HEAD_LR: none, WEIGHT_DECAY: 0.03}
TRAIN: {MAX_STEPS: 2000, PRINT_FREQ: 200}
TRAINER:
  # These losses of MultiStyle-SSDG and FSDCL could teach only the backbone.
  LOSSES: {prototype_conformity: off, semantic_alignment: off, supervised_contrastive: off, domain_contrastive: off}
  VIEWS:
    weak: []
    # A style taken from another image of the batch could not be cached.
    strong: {restyle: off}
    style: {restyle: {SOURCE: artistic}}
