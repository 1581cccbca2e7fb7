"""The row that says what a text head knows without this data."""

from dassl_ssdg.core.capabilities import NO_TRAINING, TEXT_HEAD
from dassl_ssdg.core.registry import TRAINER_REGISTRY
from dassl_ssdg.trainers.base import Trainer


@TRAINER_REGISTRY.register()
class ZeroShot(Trainer):
    """Takes no step, so it classifies by the classes' names or descriptions alone."""

    needs, gives, needs_backbone = (TEXT_HEAD,), (NO_TRAINING,), False

    def views_read(self) -> dict[str, bool]:
        return {}
