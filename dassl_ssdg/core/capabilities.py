"""What parts and settings need from a run, and what they give to it.

Refusals, unused settings, what can be cached and what must go with a dropped part all follow from these.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Capability:
    """`lack` says what is the case without it, and `remedy` how to get it. A plug-in may make its own."""

    lack: str
    remedy: str = ""


LOCAL_TASKS = Capability(
    "there are no local tasks", "Set MODEL.NORM independent_bn or MODEL.HEAD multi_task."
)
PSEUDO_LABELS = Capability("this run makes no pseudo-labels", "Set TRAINER.PSEUDO_LABELER.")
STYLE_ENGINE = Capability("there is no style engine", "Set TRAINER.STYLE_ENGINE.")
STYLED_DOMAINS = Capability("this run has no stylised domains")
SEVERAL_DOMAINS = Capability("it needs two or more source domains")
BACKBONE_GRADIENTS = Capability("the backbone is frozen", "Set MODEL.BACKBONE.FROZEN off.")
TEXT_TOWER = Capability("the backbone has no text tower", "Choose an image-text backbone, such as clip_b32.")
TEXT_HEAD = Capability("the head is not started from text", "Set MODEL.HEAD text.")
HEAD_FOR_ANY_TASKS = Capability("the head does not follow TRAINER.TASKS")
NO_TRAINING = Capability("the trainer takes steps")
FIXED_LAYERS = Capability("neither the backbone nor its first stages are frozen")
BACKBONE_RATE = Capability("the backbone is frozen, and all else trains at OPTIM.HEAD_LR")
MOMENTUM_SGD = Capability("the optimiser is not sgd with momentum")
STEP_SCHEDULE = Capability("OPTIM.LR_SCHEDULER is not step")
WEIGHT_AVERAGE = Capability("TRAINER.AVERAGING is none")
SELECTION = Capability("the last model is tested and TRAIN.PATIENCE is 0")
# Every run gives these two, by going without a speed trick for the part that needs one.
PIXELS = Capability("cached features would not do")
UNRECORDED_PASSES = Capability("a CUDA graph could not follow its passes")


class Declaring:
    """A class that says what it `needs` and `gives`. Common cases have a class attribute as shorthand.

    `search_ranges` offers `tune` a range for some of its options, as in `{"threshold": "0.7..0.99"}`.
    """

    needs: tuple[Capability, ...] = ()
    gives: tuple[Capability, ...] = ()
    search_ranges: Mapping[str, str] = {}


SHORT_NEEDS = {
    ("needs_backbone", True): PIXELS,
    ("cacheable", False): PIXELS,
    ("reaches_head", False): BACKBONE_GRADIENTS,
    ("needs_local_tasks", True): LOCAL_TASKS,
}
SHORT_GIVES = {("per_task", True): LOCAL_TASKS, ("styled", True): STYLED_DOMAINS}


def needs_of(part: object) -> set[Capability]:
    """Of a part or its class."""
    return {*getattr(part, "needs", ()), *_spelled_out(part, SHORT_NEEDS)}


def gives_of(part: object) -> set[Capability]:
    return {*getattr(part, "gives", ()), *_spelled_out(part, SHORT_GIVES)}


def _spelled_out(part: object, shorthands: dict[tuple[str, bool], Capability]) -> list[Capability]:
    return [each for (name, value), each in shorthands.items() if getattr(part, name, None) is value]
