# Office-Home under the SSDG benchmark's protocol: 10 labels per class and domain, the last model.
_BASE_: pacs.yaml
DATASET: {NAME: OfficeHome, LABELS_PER_CLASS: 10}
OPTIM: {MAX_EPOCH: 20}
