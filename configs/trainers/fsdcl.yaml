# FSDCL (Jeon et al., arXiv 2108.08596): stylised features, with a domain-aware contrastive loss.
_BASE_: supervised.yaml
MODEL:
  INSERTS: {feature_stylization: on}
TRAINER:
  NAME: FSDCL
  LOSSES: {stylized_consistency: on, domain_contrastive: on}
