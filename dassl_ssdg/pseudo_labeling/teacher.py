"""Mean Teacher (Tarvainen and Valpola, 2017)."""

from torch import Tensor

from dassl_ssdg.core.options import Fraction
from dassl_ssdg.core.part import SharedState
from dassl_ssdg.core.registry import PSEUDO_LABELER_REGISTRY
from dassl_ssdg.modeling.moving_average import MovingAverage
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import AnyView
from dassl_ssdg.pseudo_labeling.labelers import PseudoLabeler


@PSEUDO_LABELER_REGISTRY.register("mean_teacher")
class MeanTeacher(PseudoLabeler):
    """A copy of the network whose parameters are the student's moving average; its statistics are its own."""

    needs_backbone = False

    def __init__(self, shared: SharedState, network: Network, decay: Fraction = 0.999) -> None:
        super().__init__()
        self.teacher = MovingAverage.teacher(shared, network, decay)

    def forward(self, network: Network, view: AnyView) -> tuple[Tensor, Tensor]:
        return super().forward(self.teacher.network, view)
