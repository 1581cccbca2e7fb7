# MultiMatch's components: the tasks, fusion in training and fusion in testing.
# dassl-ssdg ablate --study multimatch_table2 --root DATA [--short]
TITLE: MultiMatch, Table II
DATASET: pacs
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Table II
TRAINER: MultiMatch
SET: {TRAINER.STYLE_ENGINE: adain}  # the paper restyles the strong view of its FixMatch too
ROWS:
  - TRAINER: FixMatch
    PUBLISHED: {photo: 87.40, art_painting: 76.85, cartoon: 69.40, sketch: 77.68, average: 77.83}
  - NAME: train local, test global
    SET: {TRAINER.PSEUDO_LABELER.FUSION: local, TEST.FUSION: global}
    PUBLISHED: {photo: 92.63, art_painting: 77.28, cartoon: 68.52, sketch: 74.15, average: 78.15}
  - NAME: train local, test avg
    SET: {TRAINER.PSEUDO_LABELER.FUSION: local, TEST.FUSION: avg}
    PUBLISHED: {photo: 93.37, art_painting: 83.43, cartoon: 70.15, sketch: 75.71, average: 80.67}
  - NAME: train max, test global
    SET: {TRAINER.PSEUDO_LABELER.FUSION: max, TEST.FUSION: global}
    PUBLISHED: {photo: 92.22, art_painting: 77.08, cartoon: 68.72, sketch: 75.05, average: 78.27}
  - NAME: train max, test avg
    SET: {TRAINER.PSEUDO_LABELER.FUSION: max, TEST.FUSION: avg}
    PUBLISHED: {photo: 93.25, art_painting: 83.30, cartoon: 73.00, sketch: 76.74, average: 81.57}
