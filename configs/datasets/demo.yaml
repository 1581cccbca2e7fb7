# Handwritten digits in four painted domains, with three labels per class and domain. Needs no download.
# dassl-ssdg train --trainer MultiMatch --dataset-config-file demo
DATASET: {NAME: demo, LABELS_PER_CLASS: 3}
INPUT: {SIZE: 32}
MODEL: {BACKBONE: small_cnn}
DATALOADER: {TRAIN_X: {BATCH_SIZE: 30}, TRAIN_U: {BATCH_SIZE: 48}}
OPTIM: {NAME: sgd, LR: 0.03}
TRAIN: {MAX_STEPS: 800, PRINT_FREQ: 100}
TRAINER:
  VIEWS:  # a mirrored digit is another sign
    weak: {random_flip: off}
    strong: {random_flip: off, cutout: {SIZE: 8}}
