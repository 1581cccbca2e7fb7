"""Mean Teacher (Tarvainen and Valpola, 2017)."""

import copy

import torch
from torch import Tensor

from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.tasks import View
from dassl_ssdg.options import Fraction
from dassl_ssdg.pseudo_labeling.labelers import PseudoLabeler
from dassl_ssdg.registry import PSEUDO_LABELER_REGISTRY


@PSEUDO_LABELER_REGISTRY.register("mean_teacher")
class MeanTeacher(PseudoLabeler):
    """A copy of the network whose parameters are the student's moving average; its statistics are its own."""

    needs_backbone = False
    updates: Tensor

    def __init__(self, network: Network, decay: Fraction = 0.999) -> None:
        super().__init__()
        shared = {id(each): each for each in (network.backbone, network.norm)} if network.frozen else {}
        self.teacher, self.decay = copy.deepcopy(network, shared).requires_grad_(False), decay
        self.student_parameters = network.parameters
        self.register_buffer("updates", torch.tensor(0.0))

    def forward(self, network: Network, view: View) -> tuple[Tensor, Tensor]:
        return super().forward(self.teacher, view)

    def after_step(self) -> None:
        share = self.updates.add_(1).reciprocal().clamp(min=1 - self.decay)
        for taught, learned in zip(self.teacher.parameters(), self.student_parameters()):
            if taught is not learned:
                taught.lerp_(learned, share)
