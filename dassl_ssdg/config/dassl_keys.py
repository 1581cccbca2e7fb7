"""Keys of Dassl and of the SSDG benchmark: those that mean the same here, and what stands for the others."""

_THRESHOLD = "TRAINER.FILTERS.confidence.THRESHOLD"
_STRONG = "TRAINER.VIEWS.strong"

SAME_MEANING = {
    "INPUT.TRANSFORMS": "TRAINER.VIEWS.weak",
    "OPTIM.ADAM_BETA1": "OPTIM.MOMENTUM",
    "TRAINER.FIXMATCH.CONF_THRE": _THRESHOLD,
    "TRAINER.FIXMATCH.STRONG_TRANSFORMS": _STRONG,
    "TRAINER.FIXMATCH.WEIGHT_U": "TRAINER.LOSSES.consistency.WEIGHT",
    "TRAINER.STYLEMATCH.CONF_THRE": _THRESHOLD,
    "TRAINER.STYLEMATCH.STRONG_TRANSFORMS": _STRONG,
    "TRAINER.STYLEMATCH.APPLY_AUG": "TRAINER.LOSSES.consistency",
    "TRAINER.STYLEMATCH.APPLY_STY": "TRAINER.LOSSES.style_consistency",
    "TRAINER.STYLEMATCH.C_OPTIM.LR": "OPTIM.HEAD_LR",
    "TRAINER.ENTMIN.LMDA": "TRAINER.LOSSES.entropy_minimization.WEIGHT",
    "TRAINER.MEANTEACHER.WEIGHT_U": "TRAINER.LOSSES.soft_consistency.WEIGHT",
    "TRAINER.MEANTEACHER.EMA_ALPHA": "TRAINER.PSEUDO_LABELER.DECAY",
    "TRAINER.DDAIG.LMDA": "TRAINER.STRENGTH",
    "TRAINER.DDAIG.ALPHA": "TRAINER.SHARE",
}

# By the start of a key; the first that fits is given.
_COUNTERPARTS = {
    ("VERSION", "VERBOSE"): "remove it",
    ("RESUME",): "run the same command again, or pass --resume",
    ("INPUT.NO_TRANSFORM",): "set INPUT.TRANSFORMS to []",
    ("INPUT.INTERPOLATION",): "remove it; resizing is bilinear",
    ("INPUT.CUTOUT_",): f"set {_STRONG}.cutout.SIZE; there is one square",
    ("INPUT.RANDAUGMENT_",): f"set {_STRONG}.randaugment_fixmatch.COUNT; magnitudes are drawn",
    ("INPUT.CROP_PADDING", "INPUT.RRCROP_", "INPUT.COLORJITTER_", "INPUT.RGS_", "INPUT.GB_", "INPUT.GN_"): (
        "set the augmenter's own option, as in TRAINER.VIEWS.weak.random_crop.PADDING"
    ),
    ("DATASET.ALL_AS_UNLABELED",): "set TRAINER.RELABEL_LABELED",
    ("DATALOADER.NUM_WORKERS",): "remove it; images are decoded once and augmented in batches",
    ("DATALOADER.K_TRANSFORMS", "DATALOADER.RETURN_IMG0"): "name the views in TRAINER.VIEWS",
    (
        "DATALOADER.TRAIN_U.SAME_AS_X",
    ): "remove it; DATALOADER.TRAIN_U.BATCH_SIZE follows TRAIN_X unless it is set",
    tuple(
        f"DATALOADER.{each}"
        for each in ("TRAIN_X.SAMPLER", "TRAIN_U.SAMPLER", "TEST.SAMPLER", "TRAIN_X.N_", "TRAIN_U.N_")
    ): ("remove it; a batch has equal shares of the domains, as with SeqDomainSampler"),
    ("MODEL.HEAD.HIDDEN_LAYERS", "MODEL.HEAD.ACTIVATION", "MODEL.HEAD.BN", "MODEL.HEAD.DROPOUT"): (
        "MODEL.HEAD is the classifier here; register a head that has these layers"
    ),
    (
        "OPTIM.STAGED_LR",
        "OPTIM.NEW_LAYERS",
        "OPTIM.BASE_LR_MULT",
    ): "set OPTIM.LR for the backbone and OPTIM.HEAD_LR",
    ("OPTIM.STEPSIZE",): "set OPTIM.LR_SCHEDULER step and OPTIM.MILESTONES, in fractions of the run",
    ("OPTIM.WARMUP_",): "set OPTIM.WARMUP, a fraction of the run",
    ("OPTIM.SGD_DAMPNING", "OPTIM.RMSPROP_ALPHA", "OPTIM.ADAM_BETA2"): "remove it; PyTorch's default is used",
    (
        "TRAIN.COUNT_ITER",
    ): "remove it; epochs count the unlabelled images, and TRAIN.MAX_STEPS sets any length",
    (
        "TEST.EVALUATOR",
        "TEST.PER_CLASS_RESULT",
        "TEST.COMPUTE_CMAT",
    ): "remove it; result.json has every score",
    (
        "TEST.SPLIT",
        "TEST.EVAL_FREQ",
    ): "remove it; validation is scored each epoch, and the test set at the end",
    ("TRAINER.STYLEMATCH.C_OPTIM",): "the head shares the run's optimiser and length; set OPTIM.HEAD_LR",
    ("TRAINER.STYLEMATCH.CLASSIFIER",): "set MODEL.HEAD.NAME to stochastic or linear",
    ("TRAINER.STYLEMATCH.ADAIN_",): "set TRAINER.STYLE_ENGINE to adain_vgg, with WEIGHTS_DIR",
    ("TRAINER.STYLEMATCH.",): "remove it; tests use the mean classifier, and the model file holds its spread",
    ("TRAINER.MEANTEA",): "set the options of the mean_teacher labeler and the soft_consistency loss",
    ("TRAINER.CROSSGRAD.", "TRAINER.CG."): "set TRAINER.STEP and TRAINER.SHARE, which serve both networks",
    ("TRAINER.DDAIG.",): "set TRAINER.WARM_UP, a fraction of the run, or TRAINER.WIDTH; nothing is clamped",
}


def counterpart(key: str) -> str | None:
    """What to do in place of a key of Dassl's that has no equal here."""
    return next((advice for starts, advice in _COUNTERPARTS.items() if key.upper().startswith(starts)), None)
