# Handwritten digits in four painted domains, with one label per class and domain. Needs no download.
# dassl-ssdg train --trainer MultiMatch --dataset-config-file demo
DATASET: {NAME: demo, LABELS_PER_CLASS: 1}
INPUT: {SIZE: 32}
MODEL: {BACKBONE: small_cnn}
DATALOADER: {TRAIN_X: {BATCH_SIZE: 30}, TRAIN_U: {BATCH_SIZE: 48}}
OPTIM: {NAME: sgd, LR: 0.01}
TRAIN: {MAX_STEPS: 500, PRINT_FREQ: 100}
TRAINER:
  VIEWS:  # a mirrored digit is another sign
    weak: {random_flip: off}
    strong: {random_flip: off, cutout: {SIZE: 8}}
