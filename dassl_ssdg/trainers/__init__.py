"""Trainers. Every file in configs/trainers is one: a recipe for the composed trainer."""

from dassl_ssdg.config.layers import BUNDLED
from dassl_ssdg.core.registry import TRAINER_REGISTRY
from dassl_ssdg.trainers import adversarial, meta_learning, zero_shot
from dassl_ssdg.trainers.composed import register_recipe

__all__ = ["adversarial", "meta_learning", "zero_shot"]

for _recipe in sorted((BUNDLED / "trainers").glob("*.yaml")):
    register_recipe(_recipe)
TRAINER_REGISTRY.alias("Vanilla", "Supervised")
