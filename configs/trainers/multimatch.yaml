# MultiMatch (Qi et al., arXiv 2208.05853): a local task for each source domain, and a global one.
_BASE_: fixmatch.yaml
MODEL:
  NORM: independent_bn
  HEAD: multi_task
TRAINER:
  NAME: MultiMatch
  TASKS: domains
  RELABEL_LABELED: off
  PSEUDO_LABELER: {NAME: local_global, FUSION: max}
  STYLE_ENGINE: adain  # restyles half of the strong views
TEST:
  FUSION: avg_logits
