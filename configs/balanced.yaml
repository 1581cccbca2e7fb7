# Gives rare classes the weight of common ones. Lay it over any recipe, and after any other config file:
# dassl-ssdg train --trainer Supervised --dataset-config-file ham10000 --config-file balanced --root DATA --target-domains rosendahl
TRAINER:
  CRITERION: {NAME: logit_adjustment}
  ALIGNER: {NAME: domain_priors}
  # A rare class has only a few validation images, which would favour a lucky step over a good one.
  AVERAGING: ema
  EMA_DECAY: 0.99
TEST: {FINAL_MODEL: best_val, SELECTION_METRIC: balanced_accuracy}
