# PACS under the SSDG benchmark's protocol: 10 labels per class and domain, the last model.
# dassl-ssdg train --trainer MultiMatch --dataset-config-file pacs --root DATA --target-domains photo
DATASET: {NAME: PACS, NUM_LABELED: 210}
INPUT: {SIZE: 224}
MODEL: {BACKBONE: resnet18}
DATALOADER: {TRAIN_X: {BATCH_SIZE: 48}}
OPTIM: {NAME: sgd, LR: 0.003, HEAD_LR: 0.01, MAX_EPOCH: 40}
