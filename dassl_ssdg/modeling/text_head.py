"""A head that knows the classes by name before it has seen a label."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import HEAD_FOR_ANY_TASKS, TEXT_HEAD, TEXT_TOWER
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import Positive
from dassl_ssdg.core.part import LabeledSet
from dassl_ssdg.core.registry import HEAD_REGISTRY
from dassl_ssdg.modeling.heads import GLOBAL, Head
from dassl_ssdg.modeling.outputs import Purpose
from dassl_ssdg.modeling.views import Tasks

TEMPLATES = ("a photo of a {}.", "an image of a {}.", "a picture of a {}.")
TRUSTS = torch.linspace(1, 0, 21)


@HEAD_REGISTRY.register("text")
class TextHead(Head):
    """The features' likeness to the classes' names, plus a linear correction that starts at 0.

    logits = trust * scale * cos(f, t) + W f + b, where t is the mean over a class's descriptions in the
    `templates`. Weight decay pulls back to the names. Each task, if there are any, has its own W and b.
    `trust` is fitted to the labels before the first step: it is near 0 if the names say nothing.
    """

    needs, gives = (TEXT_TOWER,), (TEXT_HEAD, HEAD_FOR_ANY_TASKS)
    reads_rows_alone = True
    texts: Tensor
    trust: Tensor

    def __init__(
        self,
        feature_dim: int,
        num_classes: int,
        tasks: Tasks,
        class_descriptions: Sequence[Sequence[str]],
        encode_text: Callable[[Sequence[str]], Tensor] | None,
        templates: tuple[str, ...] = TEMPLATES,
        scale: Positive = 100.0,
    ) -> None:
        super().__init__()
        if not templates or not all("{}" in each for each in templates):
            raise InputError(
                "Each of MODEL.HEAD.TEMPLATES needs a {} for the class, as in 'a photo of a {}.'."
            )
        self.per_task, self.scale = bool(tasks.names), scale
        self.tasks = nn.ModuleList(nn.Linear(feature_dim, num_classes) for _ in range(tasks.local_count + 1))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("texts", torch.zeros(num_classes, feature_dim))
        self.register_buffer("trust", torch.tensor(1.0))
        if encode_text:
            sentences = [
                [each.replace("{}", text) for text in own for each in templates] for own in class_descriptions
            ]
            features = encode_text([text for own in sentences for text in own]).split(
                list(map(len, sentences))
            )
            self.texts.copy_(F.normalize(torch.stack([each.mean(0) for each in features])))

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        return self.trust * self._by_name(features) + self.tasks[task](features)

    @property
    def class_weights(self) -> Tensor:
        named = self.trust * self.scale * self.texts / self.texts.shape[1] ** 0.5
        return named + cast(Tensor, self.tasks[GLOBAL].weight)

    def before_epoch(self, labeled: LabeledSet) -> None:
        is_new = not self.tasks[GLOBAL].get_parameter("weight").any()
        if is_new and len(labeled.labels):
            logits, weights = (
                self._by_name(labeled.features),
                1 / labeled.labels.bincount(minlength=len(self.texts)),
            )
            losses = [F.cross_entropy(trust * logits, labeled.labels, weights) for trust in TRUSTS]
            self.trust.copy_(TRUSTS[int(torch.stack(losses).argmin())])

    def _by_name(self, features: Tensor) -> Tensor:
        return self.scale * F.linear(F.normalize(features), self.texts)
