# MASF (Dou et al., arXiv 1910.13580): a trial step, judged by how the classes lie in a held-out domain.
_BASE_: supervised.yaml
TRAINER:
  NAME: MASF
  UPDATE_RULE: masf
