"""The losses of the supervised baselines DAEL, FACT, SNR and FSDCL. All read labelled images alone."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import LOCAL_TASKS, Capability
from dassl_ssdg.core.options import Fraction, NonNegative, Positive
from dassl_ssdg.core.part import SharedState, to_device_of
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss, gaussian_ramp
from dassl_ssdg.losses.classification import SupervisedLoss
from dassl_ssdg.modeling.moving_average import MovingAverage
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.style_inserts import RESTITUTION, STYLIZATION, STYLIZED_VIEW

RESTYLED_VIEW = "weak+style"


@LOSS_REGISTRY.register("expert_consistency")
class ExpertConsistencyLoss(Loss):
    """The other tasks' classifiers, on the strong view, should agree with an image's own on the weak (DAEL).

    For task k: the mean over its images of |mean over j ≠ k of p_j(strong) - p_k(weak)|², with no gradient
    through the latter.
    """

    labeled_views = ("weak", "strong")
    needs = (LOCAL_TASKS,)

    def __init__(self, weight: NonNegative = 1.0) -> None:
        super().__init__(weight)

    def forward(self, evidence: Evidence) -> Tensor:
        weak, strong = (evidence.labeled[name].prediction for name in self.labeled_views)
        logits = strong.per_task
        if logits is None:  # this head shows an image only to its own task
            slices = strong.features.task_slices
            logits = torch.stack(
                [evidence.head.classify(strong.features.overall, task, "train") for task, _ in slices]
            )
        terms, guesses = [], logits.softmax(2)
        for place, (task, rows) in enumerate(strong.features.task_slices):
            own = guesses[place if strong.per_task is None else task, rows]
            others = (guesses[:, rows].sum(0) - own) / (len(guesses) - 1) if len(guesses) > 1 else own
            terms.append((others - weak.local[rows].softmax(1).detach()).square().sum(1).mean())
        return evidence.reduce(torch.stack(terms))


@LOSS_REGISTRY.register("restyled_supervised")
class RestyledSupervisedLoss(SupervisedLoss):
    """Cross-entropy on the labelled weak view, sent on through the style view's chain (FACT)."""

    def __init__(self, weight: NonNegative = 0.5) -> None:
        super().__init__(weight, RESTYLED_VIEW)


@LOSS_REGISTRY.register("co_teacher")
class CoTeacherLoss(Loss):
    """The student on each of an image and its restyled copy should agree with a teacher on the other (FACT).

    KL(teacher(x) | student(x~)) + KL(teacher(x~) | student(x)) at a temperature, under a Gaussian ramp.
    """

    labeled_views = ("weak", RESTYLED_VIEW)

    def __init__(
        self,
        shared: SharedState,
        network: Network,
        weight: NonNegative = 2.0,
        ramp_up: Fraction = 0.1,
        temperature: Positive = 10.0,
        decay: Fraction = 0.9995,
    ) -> None:
        super().__init__(weight, ramp_up)
        self.teacher, self.temperature = MovingAverage.teacher(shared, network, decay), temperature

    def ramp(self, share: float) -> float:
        return gaussian_ramp(share)

    def forward(self, evidence: Evidence) -> Tensor:
        seen = [evidence.labeled[name] for name in self.labeled_views]
        with torch.no_grad():
            taught = self.teacher.network.predict([each.view for each in reversed(seen)], "pseudo_label")
        student, teacher = (
            (torch.cat([each.logits for each in predictions]) / self.temperature).log_softmax(1)
            for predictions in ([each.prediction for each in seen], taught)
        )
        return 2 * F.kl_div(student, teacher, reduction="batchmean", log_target=True)


@LOSS_REGISTRY.register("restitution")
class RestitutionLoss(Loss):
    """What `snr` gives back should make a stage's own classifier surer, and the rest less sure (SNR).

    With H the batch's mean entropy: Σ over stages of softplus(H(F+) - H(F~)) + softplus(H(F~) - H(F-)), and
    the cross-entropy of the last stage's classifier on F+.
    """

    labeled_views = ("weak",)
    needs = (RESTITUTION,)

    def __init__(self, network: Network, num_classes: int, weight: NonNegative = 0.01) -> None:
        super().__init__(weight)
        insert: Any = network.inserts["snr"]
        self.stages = sorted(insert.channels)
        self.classifiers = nn.ModuleList(
            nn.Linear(insert.channels[stage], num_classes) for stage in self.stages
        )

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.labeled["weak"]
        pooled = [seen.prediction.features.side_outputs[f"snr.{stage}"] for stage in self.stages]
        logs = torch.stack([classify(each) for classify, each in zip(self.classifiers, pooled)]).log_softmax(
            3
        )
        normalised, useful, harmful = -(logs.exp() * logs).sum(3).mean(2).T
        causality = F.softplus(useful - normalised) + F.softplus(normalised - harmful)
        return causality.sum() + F.nll_loss(logs[-1, 1], seen.classes)


class StylizedLoss(Loss):
    labeled_views = ("weak", STYLIZED_VIEW)
    needs: tuple[Capability, ...] = (STYLIZATION,)


@LOSS_REGISTRY.register("stylized_consistency")
class StylizedConsistencyLoss(StylizedLoss):
    """KL(t | p of the stylised features) over B x C, where t is the clean p raised to `power` (FSDCL)."""

    def __init__(self, weight: NonNegative = 12.0, power: Positive = 0.5) -> None:
        super().__init__(weight)
        self.power = power

    def forward(self, evidence: Evidence) -> Tensor:
        clean, stylized = (evidence.labeled[name].prediction.logits for name in self.labeled_views)
        target = (self.power * clean).log_softmax(1)
        return (target.exp() * (target - stylized.log_softmax(1))).mean()


@LOSS_REGISTRY.register("domain_contrastive")
class DomainContrastiveLoss(StylizedLoss):
    """Draws clean and stylised features of a class together, against others of the same domain (FSDCL).

    The mean of -log(Σ e of the same class / Σ e of the same class or domain), e = exp(cosine / temperature).
    """

    reaches_head = False

    def __init__(self, weight: NonNegative = 0.3, temperature: Positive = 0.15) -> None:
        super().__init__(weight)
        self.temperature = temperature

    def forward(self, evidence: Evidence) -> Tensor:
        seen = [evidence.labeled[name] for name in self.labeled_views]
        unit = F.normalize(torch.cat([each.prediction.features.overall for each in seen]))
        classes, domains = seen[0].classes.repeat(2), to_device_of(seen[0].domains.repeat(2), unit)
        scores = (unit @ unit.T / self.temperature).fill_diagonal_(-torch.inf)
        same_class = classes[:, None] == classes
        positives, all_counted = (
            scores.where(mask, -torch.inf).logsumexp(1)
            for mask in (same_class, same_class | (domains[:, None] == domains))
        )
        return (all_counted - positives).mean()
