"""DebiasPL's pseudo-labels (Wang et al., CVPR 2022)."""

import torch
from torch import Tensor, nn

from dassl_ssdg.core.options import Fraction, NonNegative
from dassl_ssdg.core.part import SharedState, fitted_decay
from dassl_ssdg.core.registry import PSEUDO_LABELER_REGISTRY
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.pseudo_labeling.labelers import PseudoLabeler


class ClassBias(nn.Module):
    """The running mean of the model's uncorrected predictions."""

    mean: Tensor

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full((num_classes,), 1 / num_classes))
        self.is_tracked = False

    @classmethod
    def within(cls, shared: SharedState, num_classes: int) -> "ClassBias":
        return shared.obtain("class_bias", lambda: cls(num_classes))


@PSEUDO_LABELER_REGISTRY.register("debiased")
class Debiased(PseudoLabeler):
    """The weak view's logits, less `strength` times the log of the model's own bias for each class."""

    def __init__(
        self,
        shared: SharedState,
        num_classes: int,
        total_steps: int,
        strength: NonNegative = 0.5,
        decay: Fraction | None = None,
    ) -> None:
        super().__init__()
        self.bias, self.strength, self.decay = (
            ClassBias.within(shared, num_classes),
            strength,
            fitted_decay(decay, total_steps),
        )
        self.bias.is_tracked = True

    def guess(self, prediction: Prediction) -> Tensor:
        corrected = (prediction.logits - self.strength * self.bias.mean.log()).softmax(1)
        if self.training:
            self.bias.mean.lerp_(prediction.logits.softmax(1).mean(0), 1 - self.decay)
        return corrected
