# Gives rare classes the weight of common ones. Lay it over any recipe, and after any other config file:
# dassl-ssdg train --trainer Supervised --dataset-config-file ham10000 --config-file balanced --root DATA --target-domains rosendahl
TRAINER:
  CRITERION: {NAME: logit_adjustment}
  ALIGNER: {NAME: domain_priors}
TEST: {FINAL_MODEL: best_val, SELECTION_METRIC: balanced_accuracy}
