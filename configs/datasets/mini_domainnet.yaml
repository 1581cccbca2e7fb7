# miniDomainNet at 96 px, with 10 labels per class and domain. It has no validation set.
_BASE_: pacs.yaml
DATASET:
  NAME: miniDomainNet
  LABELS_PER_CLASS: 10
  CAP_LABELS: on  # one class has no training painting
  VAL_PERCENT: 0
INPUT: {SIZE: 96}
OPTIM: {MAX_EPOCH: 10}
