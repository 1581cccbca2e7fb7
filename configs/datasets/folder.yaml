# Your own images in folders: --root holds <domain>/<class>/..., with unlabelled images beside the classes.
# dassl-ssdg train --trainer MultiMatch --dataset-config-file folder --root IMAGES --target-domains CLINIC
DATASET: {NAME: folder}
INPUT: {SIZE: 224, TEST_FIT: squash}  # as in training, and no border is cut off
MODEL: {BACKBONE: resnet18}
DATALOADER: {TRAIN_X: {BATCH_SIZE: 48}}
OPTIM: {NAME: sgd, LR: 0.001, LOSS_SCALE: 3}  # the same step for any number of domains
TRAIN: {MAX_STEPS: 2000, MIN_EPOCH_STEPS: 50}  # so that one small domain does not shorten the run
