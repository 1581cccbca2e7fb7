# ISIC 2019 under MultiStyle-SSDG's protocol: 10% of the labels, the best model on validation.
# dassl-ssdg train --trainer MultiStyle-SSDG --dataset-config-file isic2019 --root DATA
DATASET: {NAME: ISIC2019, LABEL_FRACTION: 0.1}
INPUT: {SIZE: 224}
MODEL: {BACKBONE: resnet50}
DATALOADER: {TRAIN_X: {BATCH_SIZE: 32}}
OPTIM: {NAME: adam, LR: 3e-4, WEIGHT_DECAY: 0, MAX_EPOCH: 200}
TRAIN: {PATIENCE: 20}
TEST: {FINAL_MODEL: best_val}
