# The runs that need a GPU, in the order of what they settle. Stop it at any time: the same command goes on.
# dassl-ssdg ablate --study full_size --root DATA --output-dir out --jobs 4
DATASET: pacs
SHORT_DATASET: pacs64
SEEDS: [1]
PUBLISHED_IN: Qi et al. (arXiv 2208.05853), Tables I and II
STAGES:
  - TITLE: 1. MultiMatch's readings
    TRAINER: MultiMatch
    TARGETS: [cartoon, art_painting]
    ROWS:
      - NAME: default
      - NAME: the paper's test fusion  # this row and the next train nothing
        SET: {TEST.FUSION: avg}
        PUBLISHED: {art_painting: 83.30, cartoon: 73.00}
      - NAME: the global task alone
        SET: {TEST.FUSION: global}
        PUBLISHED: {art_painting: 77.08, cartoon: 68.72}
      - NAME: a style view of its own
        SET:
          TRAINER.LOSSES.style_consistency: on
          TRAINER.VIEWS: {strong.restyle: off, style.restyle.STRENGTH: 1}
      - NAME: 64 images of each domain
        SET: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}
      - NAME: every strong view restyled
        SET: {TRAINER.VIEWS.strong.restyle.PROBABILITY: 1}
      - NAME: the global task weighs as much as the rest
        SET: {MODEL.HEAD.GLOBAL_WEIGHT: 3}
      - NAME: labelled images are pseudo-labelled too
        SET: {TRAINER.RELABEL_LABELED: on}
  - TITLE: 2. Every target
    ROWS: &methods
      - NAME: FixMatch, restyled
        TRAINER: FixMatch
        SET: {TRAINER.STYLE_ENGINE: adain}
        PUBLISHED: {photo: 87.40, art_painting: 76.85, cartoon: 69.40, sketch: 77.68, average: 77.83}
      - TRAINER: MultiMatch
        PUBLISHED: {photo: 93.25, art_painting: 83.30, cartoon: 73.00, sketch: 76.74, average: 81.57}
      - TRAINER: StyleMatch
        PUBLISHED: {photo: 90.04, art_painting: 79.43, cartoon: 73.75, sketch: 78.40, average: 80.41}
      - TRAINER: BlendMatch
      - NAME: BlendMatch with Fourier mixing and feature noise
        TRAINER: BlendMatch
        SET:
          TRAINER.STYLE_ENGINE: fourier
          TRAINER.VIEWS.style.restyle: {STRENGTH: 1, RANDOM_STRENGTH: on}
          TRAINER.LOSSES.feature_noise: on
  - TITLE: 3. Five seeds
    SEEDS: [1, 2, 3, 4, 5]
    ROWS: *methods
  - TITLE: 4. MultiStyle-SSDG with each clinic left out
    DATASET: ham10000
    SHORT_DATASET: ham64
    SEEDS: [1, 2, 3]
    METRICS: [accuracy, balanced_accuracy]
    ROWS: [Supervised, MultiStyle-SSDG, FixMatch]
