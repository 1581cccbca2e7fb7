# Features after training with each kind of style. `report --reference ROW` draws that row's t-SNE.
# dassl-ssdg ablate --study multistyle_figures4_7 --root DATA [--short]
TITLE: MultiStyle-SSDG, Figures 4 to 7
DATASET: isic2019
SHORT_DATASET: isic64
SEEDS: [42, 123, 456, 777, 999]
SET:
  TEST.SHIFTS: [style, background, corruption]  # in all of this paper's studies, so that they share runs
TRAINER: MultiStyle-SSDG
METRICS: [accuracy, style.accuracy]
ROWS:
  - NAME: no style
    SET: {TRAINER.STYLE_ENGINE: none}
  - NAME: artistic
    SET: {TRAINER.STYLED_DOMAINS.BANKS: [artistic]}
  - NAME: medical
    SET: {TRAINER.STYLED_DOMAINS.BANKS: [medical]}
  - NAME: both
