# Digits-DG at 32 px with the SSDG benchmark's settings and 10 labels per class and domain.
_BASE_: pacs.yaml
DATASET: {NAME: DigitsDG, LABELS_PER_CLASS: 10}
INPUT: {SIZE: 32}
OPTIM: {MAX_EPOCH: 20}
TRAINER:
  VIEWS:  # a mirrored digit is another sign
    weak: {random_flip: off}
    strong: {random_flip: off, cutout: {SIZE: 8}}
