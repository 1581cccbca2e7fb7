# FBC-SA (arXiv 2403.11674): FixMatch with losses on each domain's class prototypes.
_BASE_: fixmatch.yaml
TRAINER:
  NAME: FBC-SA
  LOSSES: {domain_conformity: on, domain_alignment: on}
