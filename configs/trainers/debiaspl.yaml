# DebiasPL (Wang et al., 2022): pseudo-labels and margins corrected for the model's class bias.
_BASE_: fixmatch.yaml
TRAINER:
  NAME: DebiasPL
  PSEUDO_LABELER: debiased
  LOSSES: {adaptive_margin: on}
