# Mean Teacher (Tarvainen and Valpola, 2017), as Dassl runs it: the student is tested.
_BASE_: supervised.yaml
TRAINER:
  NAME: MeanTeacher
  PSEUDO_LABELER: mean_teacher
  LOSSES: {soft_consistency: on}
