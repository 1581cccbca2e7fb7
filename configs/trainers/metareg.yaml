# MetaReg (Balaji et al., 2018): a penalty on the classifier that is learned across domains.
_BASE_: supervised.yaml
TRAINER:
  NAME: MetaReg
  LOSSES: {meta_regularization: on}
