# MultiStyle-SSDG (Tissir et al., Mathematics 13(17), 2763): stylised domains in place of domain labels.
MODEL:
  HEAD: attention_fusion
TRAINER:
  NAME: MultiStyle-SSDG
  TASKS: styles
  STYLE_ENGINE: adain
  PSEUDO_LABELER: multi_style
  FILTERS: {entropy: on, prototype_conformity: on}
  LOSSES:
    supervised: on
    consistency: {RAMP_UP: 0.3}  # the entropy filter passes nine in ten guesses of an untrained head
    prototype_conformity: on
    semantic_alignment: {WEIGHT: 0.05}  # at the paper's 0.5, all features collapse
    supervised_contrastive: on
  VIEWS:
    strong: {restyle: off}  # style enters through the stylised domains
