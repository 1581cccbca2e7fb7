# VLCS with the SSDG benchmark's settings and 10 labels per class and domain.
_BASE_: pacs.yaml
DATASET: {NAME: VLCS, LABELS_PER_CLASS: 10, CAP_LABELS: on}
OPTIM: {MAX_EPOCH: 20}
