"""Every key that does not belong to a component, and the places where components go."""

from dataclasses import dataclass
from typing import Annotated, Literal

from dassl_ssdg.core import capabilities as needs
from dassl_ssdg.core import registry
from dassl_ssdg.core.options import (
    BankName,
    Bounds,
    Count,
    Fraction,
    Location,
    Natural,
    NonNegative,
    Option,
    Pairs,
    Positive,
)
from dassl_ssdg.core.registry import Registry

NONE = "none"
Side = Annotated[int, Bounds(16, 4096)]
BatchSize = Annotated[int, Bounds(2, 65536)]
Share = Annotated[float, Bounds(0, 0.9)]
Metric = Literal["accuracy", "balanced_accuracy", "macro_f1"]

KEYS = {
    "SEED": Option(Annotated[int, Bounds(0, 2**32)], 1, "Decides the split, the weights and every draw."),
    "OUTPUT_DIR": Option(str, "", "The run's folder; by default a name under output/ made from the config."),
    "PLUGINS": Option(list[str], [], "Files, relative to the config, or modules to import first."),
    "USE_CUDA": Option(bool, True, "Use a GPU if there is one."),
    "INPUT.SIZE": Option(list[Side], [224, 224], "Height and width, or one number for both."),
    "INPUT.PIXEL_MEAN": Option(list[float], [], "Three values; by default the backbone's own."),
    "INPUT.PIXEL_STD": Option(list[Positive], [], "Three values; by default the backbone's own."),
    "INPUT.TEST_FIT": Option(Literal["crop", "squash"], "crop", "Training images are always squashed."),
    "INPUT.BIT_DEPTH": Option(
        Annotated[int, Bounds(8, 16)] | None, None, "The bits used in 16-bit files; by default the sources'."
    ),
    "DATASET.ROOT": Option(str, "", "The folder that holds the datasets. It is never written to."),
    "DATASET.SOURCE_DOMAINS": Option(list[str], [], "By default, all but the targets."),
    "DATASET.TARGET_DOMAINS": Option(list[str], [], "By default, all but the sources."),
    "DATASET.VAL_DOMAINS": Option(
        list[str], [], "Source domains that only validate, and are not trained on."
    ),
    "DATASET.NUM_LABELED": Option(Natural | None, None, "Label budget: the total; 0 needs a text head."),
    "DATASET.LABELS_PER_CLASS": Option(Count | None, None, "Label budget: per class and source domain."),
    "DATASET.LABEL_FRACTION": Option(
        Annotated[float, Bounds(0, 1, exclusive=True)] | None, None, "Label budget: a stratified fraction."
    ),
    "DATASET.EXTRA_LABELS": Option(
        list[Location], [], "Sheets from `suggest`, filled in. They add labels to the split, or correct them."
    ),
    "DATASET.MERGE_CLASSES": Option(Pairs, [], "New classes with their members; `rest` is all the others."),
    "DATASET.DROP_CLASSES": Option(list[str], [], "Classes whose images are left out."),
    "DATASET.DESCRIPTIONS": Option(
        Annotated[Pairs, needs.TEXT_HEAD],
        [],
        "For a text head: classes, each with words in place of its name.",
    ),
    "DATASET.CAP_LABELS": Option(bool, False, "Give a class all it has when the budget asks for more."),
    "DATASET.ALLOW_MISSING_CLASSES": Option(
        bool, False, "Accept a class with no training label, or none in a validation set that selects."
    ),
    "DATASET.VAL_PERCENT": Option(Share, 0.1, "Fraction held out if the dataset has no validation set."),
    "DATASET.TEST_PERCENT": Option(Share, 0.2, "Fraction held out if there is no target and no test set."),
    "DATALOADER.TRAIN_X.BATCH_SIZE": Option(BatchSize, 48, "Labelled images per step, over all domains."),
    "DATALOADER.TRAIN_U.BATCH_SIZE": Option(BatchSize | None, None, "Unlabelled ones; by default as many."),
    "DATALOADER.TEST.BATCH_SIZE": Option(Count, 64, "Images per evaluation batch."),
    "DATALOADER.STORE_GB": Option(NonNegative, 20.0, "Disk for decoded images; past it, decode on the fly."),
    "MODEL.INIT_WEIGHTS": Option(Location, "", "An earlier run, or its model file, to start from."),
    "MODEL.BACKBONE.FROZEN": Option(bool, False, "Keep the backbone's weights and statistics fixed."),
    "MODEL.BACKBONE.DRAWS": Option(
        Annotated[int, Bounds(0, 64), needs.FIXED_LAYERS],
        4,
        "Cached draws of each random view, of what is frozen; 0 caches nothing.",
    ),
    "OPTIM.NAME": Option(str, "sgd", "sgd, adam, adamw, or any of `timm.optim.list_optimizers()`."),
    "OPTIM.LR": Option(Annotated[Positive, needs.BACKBONE_RATE], 0.003, "The learning rate."),
    "OPTIM.HEAD_LR": Option(Positive | None, None, "For all but the backbone; by default OPTIM.LR."),
    "OPTIM.LOSS_SCALE": Option(
        Positive | None, None, "Multiplies the whole loss; by default the number of source domains."
    ),
    "OPTIM.WEIGHT_DECAY": Option(NonNegative, 5e-4, "Applied to every parameter, but see the next key."),
    "OPTIM.DECAY_NORMS_AND_BIASES": Option(
        bool, True, "With off, parameters of one axis have no weight decay."
    ),
    "OPTIM.GRAD_CLIP": Option(Positive | None, None, "The largest norm of all gradients together."),
    "OPTIM.ACCUMULATE": Option(Count, 1, "Batches whose mean gradient makes one step."),
    "OPTIM.MOMENTUM": Option(Annotated[float, Bounds(0, 0.9999)], 0.9, "SGD's momentum; Adam's first beta."),
    "OPTIM.SGD_NESTEROV": Option(Annotated[bool, needs.MOMENTUM_SGD], False, "Nesterov momentum."),
    "OPTIM.LR_SCHEDULER": Option(Literal["cosine", "constant", "step"], "cosine", "The rate over the run."),
    "OPTIM.MILESTONES": Option(
        Annotated[list[Fraction], needs.STEP_SCHEDULE],
        [0.8],
        "The fractions of the run at which the rate drops.",
    ),
    "OPTIM.GAMMA": Option(Annotated[Positive, needs.STEP_SCHEDULE], 0.1, "The factor of each drop."),
    "OPTIM.WARMUP": Option(Share, 0.0, "Fraction of the run over which the rate rises linearly."),
    "OPTIM.MAX_EPOCH": Option(Count, 40, "The run's length in epochs; the rate changes each epoch."),
    "TRAIN.MAX_STEPS": Option(Count | None, None, "The length in steps instead; the rate changes each step."),
    "TRAIN.MIN_EPOCH_STEPS": Option(Count, 1, "The least length of an epoch, however small a domain is."),
    "TRAIN.PATIENCE": Option(Natural, 0, "Stop after this many epochs with no better validation; 0 is off."),
    "TRAIN.PRECISION": Option(Literal["auto", "bf16", "fp32"], "auto", "auto is bf16 where it is native."),
    "TRAIN.CUDA_GRAPHS": Option(bool, True, "Replay a recipe's passes on a GPU: faster, in more memory."),
    "TRAIN.COMPILE": Option(
        Literal["auto", "always", "never"], "never", "Compile those passes first; `auto` does in a long run."
    ),
    "TRAIN.CHECKPOINT_STEPS": Option(Natural, 0, "Steps between resume checkpoints; 0 is each epoch."),
    "TRAIN.CHECKPOINT_FREQ": Option(Natural, 0, "Keep a model every so many epochs, for --load-epoch."),
    "TRAIN.PRINT_FREQ": Option(Count, 10, "Steps between log lines."),
    "TRAINER.TASKS": Option(
        Annotated[Literal["auto", "single", "domains", "styles"], needs.LOCAL_TASKS],
        "auto",
        "What a local task is.",
    ),
    "TRAINER.STYLED_DOMAINS.BANKS": Option(
        Annotated[list[BankName], needs.STYLED_DOMAINS],
        ["medical", "artistic"],
        "A bundled bank or a folder for each domain beside the original.",
    ),
    "TRAINER.STYLED_DOMAINS.STRENGTH": Option(
        Annotated[Fraction, needs.STYLED_DOMAINS], 0.5, "How far those domains are restyled."
    ),
    "TRAINER.AVERAGING": Option(
        Literal["none", "ema", "best_last_ema"],
        NONE,
        "Test a moving average, or its mean with the best and the last.",
    ),
    "TRAINER.EMA_DECAY": Option(
        Annotated[Fraction, needs.WEIGHT_AVERAGE], 0.999, "The moving average's decay."
    ),
    "TRAINER.ALLOW_IDLE": Option(
        bool, False, "Accept settings with no effect, as dropping a part may leave."
    ),
    "TEST.NO_TEST": Option(bool, False, "Train and save only."),
    "TEST.FINAL_MODEL": Option(Literal["last_step", "best_val"], "last_step", "The model that is tested."),
    "TEST.SELECTION_METRIC": Option(
        Annotated[Metric, needs.SELECTION], "accuracy", "What best_val and TRAIN.PATIENCE watch."
    ),
    "TEST.FUSION": Option(
        Annotated[Literal["auto", "global", "avg", "avg_all", "max", "avg_logits"], needs.LOCAL_TASKS],
        "auto",
        "How the tasks' predictions are joined.",
    ),
    "TEST.PSEUDO_LABELS": Option(bool, True, "Score the final model's pseudo-labels on the whole pool."),
    "TEST.CALIBRATE": Option(bool, True, "Scale the probabilities by a temperature, fitted on validation."),
    "TEST.SPECIFICITY": Option(
        Annotated[float, Bounds(0.01, 0.9999)],
        0.9,
        "Each class gets the threshold that has it on validation.",
    ),
    "TEST.BOOTSTRAP": Option(
        Annotated[int, Bounds(0, 10_000)], 1000, "Resamples for the intervals; 0 is none."
    ),
    "TEST.PAGE": Option(bool, True, "After `train`, write page.html, which shows test images."),
    "TEST.GROUP_BY": Option(list[str], [], "Metadata columns to score by."),
    "TEST.SHIFTS": Option(list[Literal["style", "corruption", "background"]], [], "Simulated shifts."),
}

PAIRS_KEYS = ("DATASET.MERGE_CLASSES", "DATASET.DESCRIPTIONS")
# The keys that change the reader's dataset before it is split.
CLASS_KEYS = (*PAIRS_KEYS, "DATASET.DROP_CLASSES")
BUDGET_KEYS = ("DATASET.NUM_LABELED", "DATASET.LABELS_PER_CLASS", "DATASET.LABEL_FRACTION")
# Setting one key of a group returns the others to their defaults.
EXCLUSIVE_KEYS = (BUDGET_KEYS, ("OPTIM.MAX_EPOCH", "TRAIN.MAX_STEPS"))
# These values ask for nothing, so they are never refused as having no effect.
PLAIN_VALUES = {"TEST.FUSION": ("global",), "TRAINER.TASKS": ("single", "styles")}
# These change where and how a run is kept, not what it computes.
BOOKKEEPING_KEYS = (
    "PLUGINS",
    "OUTPUT_DIR",
    "DATALOADER.STORE_GB",
    "DATALOADER.TEST.BATCH_SIZE",
    "TRAIN.CUDA_GRAPHS",
    "TRAIN.COMPILE",
    "TRAIN.CHECKPOINT_STEPS",
    "TRAIN.PRINT_FREQ",
    "TRAINER.ALLOW_IDLE",
    "TEST.PAGE",
)
# These change how a model is scored, and not its weights. The first two do if validation selects the model.
VALIDATION_KEYS = ("TEST.FUSION", "INPUT.TEST_FIT")
CALIBRATION_KEYS = ("TEST.CALIBRATE", "TEST.SPECIFICITY")
TEST_KEYS = (
    *VALIDATION_KEYS,
    *CALIBRATION_KEYS,
    "TEST.BOOTSTRAP",
    "TEST.NO_TEST",
    "TEST.PSEUDO_LABELS",
    "TEST.GROUP_BY",
    "TEST.SHIFTS",
)


@dataclass(frozen=True)
class Slot:
    """A place for one component. `neutral` is the default, and what "without it" means."""

    registry: Registry
    neutral: str = ""


SLOTS = {
    "DATASET": Slot(registry.DATASET_REGISTRY),
    "DATALOADER.SAMPLER": Slot(registry.SAMPLER_REGISTRY, "equal_domains"),
    "MODEL.BACKBONE": Slot(registry.BACKBONE_REGISTRY, "resnet18"),
    "MODEL.TUNING": Slot(registry.TUNING_REGISTRY, "all"),
    "MODEL.NORM": Slot(registry.NORM_REGISTRY, "shared_bn"),
    "MODEL.HEAD": Slot(registry.HEAD_REGISTRY, "linear"),
    "TRAINER.STYLE_ENGINE": Slot(registry.STYLE_ENGINE_REGISTRY, NONE),
    "TRAINER.PSEUDO_LABELER": Slot(registry.PSEUDO_LABELER_REGISTRY, "weak_view"),
    "TRAINER.ALIGNER": Slot(registry.ALIGNER_REGISTRY, NONE),
    "TRAINER.CRITERION": Slot(registry.CRITERION_REGISTRY, "cross_entropy"),
    "TRAINER.UPDATE_RULE": Slot(registry.UPDATE_RULE_REGISTRY, NONE),
    "TRAINER": Slot(registry.TRAINER_REGISTRY),
}
OPTIONAL_SLOTS = ("TRAINER.PSEUDO_LABELER", "TRAINER.ALIGNER", "TRAINER.STYLE_ENGINE", "TRAINER.UPDATE_RULE")

LOGGERS = "TRAIN.LOGGERS"  # these are bookkeeping too
# Places for any number of components, each on or off.
SWITCHES = {
    "MODEL.INSERTS": registry.INSERT_REGISTRY,
    "TRAINER.FILTERS": registry.FILTER_REGISTRY,
    "TRAINER.LOSSES": registry.LOSS_REGISTRY,
    "TRAINER.FEATURE_AUGMENTERS": registry.FEATURE_AUGMENTER_REGISTRY,
    LOGGERS: registry.LOGGER_REGISTRY,
}

VIEWS = "TRAINER.VIEWS"
DEFAULT_VIEWS = {
    "weak": ["random_translation", "random_flip"],
    "strong": ["random_flip", "restyle", "randaugment_fixmatch", "cutout"],
    "style": [{"NAME": "restyle", "PROBABILITY": 1}],
    "stylized": [],  # the insert feature_stylization acts on weak+stylized
}
