# What the unlabelled images add to the labelled ones.
# dassl-ssdg ablate --study multimatch_figure7_office_home --root DATA [--short]
TITLE: MultiMatch, Figure 7 on Office-Home
DATASET: office_home
SHORT_DATASET: pacs64
FULL_SIZE: {DATALOADER.TRAIN_X.BATCH_SIZE: 192}  # the paper's 64 for each domain
SEEDS: [1, 2, 3, 4, 5]
ROWS:
  - TRAINER: Supervised
  - TRAINER: CrossGrad
  - TRAINER: DDAIG
  - TRAINER: RSC
  - TRAINER: FixMatch
    SET: {TRAINER.STYLE_ENGINE: adain}
  - TRAINER: MultiMatch
