# StyleMatch (Zhou et al., arXiv 2106.00592): FixMatch with a stochastic classifier and a style view.
_BASE_: fixmatch.yaml
MODEL:
  HEAD: stochastic
TRAINER:
  NAME: StyleMatch
  STYLE_ENGINE: adain
  LOSSES: {style_consistency: on}
  VIEWS:
    strong: {restyle: off}  # style has a view of its own
