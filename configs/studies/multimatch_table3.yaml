# MultiMatch's ways to fuse predictions. Six rows, from two trainings.
# dassl-ssdg ablate --study multimatch_table3 --root DATA [--short]
TITLE: MultiMatch, Table III
DATASET: pacs
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table III
TRAINER: MultiMatch
ROWS:
  - NAME: train max, test avg
    SET: {TRAINER.PSEUDO_LABELER.FUSION: max, TEST.FUSION: avg}
    PUBLISHED: {photo: 93.25, art_painting: 83.30, cartoon: 73.00, sketch: 76.74, average: 81.57}
  - NAME: train max, test avg_all
    SET: {TRAINER.PSEUDO_LABELER.FUSION: max, TEST.FUSION: avg_all}
    PUBLISHED: {photo: 93.36, art_painting: 83.32, cartoon: 72.34, sketch: 76.76, average: 81.44}
  - NAME: train max, test max
    SET: {TRAINER.PSEUDO_LABELER.FUSION: max, TEST.FUSION: max}
    PUBLISHED: {photo: 92.93, art_painting: 83.24, cartoon: 72.76, sketch: 76.76, average: 81.42}
  - NAME: train avg, test avg
    SET: {TRAINER.PSEUDO_LABELER.FUSION: avg, TEST.FUSION: avg}
    PUBLISHED: {photo: 93.45, art_painting: 83.56, cartoon: 71.26, sketch: 76.89, average: 81.29}
  - NAME: train avg, test avg_all
    SET: {TRAINER.PSEUDO_LABELER.FUSION: avg, TEST.FUSION: avg_all}
    PUBLISHED: {photo: 93.46, art_painting: 83.49, cartoon: 71.35, sketch: 76.82, average: 81.28}
  - NAME: train avg, test max
    SET: {TRAINER.PSEUDO_LABELER.FUSION: avg, TEST.FUSION: max}
    PUBLISHED: {photo: 93.29, art_painting: 83.59, cartoon: 71.08, sketch: 76.96, average: 81.23}
