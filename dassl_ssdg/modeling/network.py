"""The network: a backbone, a norm and a head, built for a list of tasks."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dassl_ssdg.errors import InputError
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.cpu_layers import use_cpu_layers
from dassl_ssdg.modeling.fusion import fuse
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.norms import Group, Norm
from dassl_ssdg.modeling.outputs import Features, Homes, Prediction, Purpose, own_rows
from dassl_ssdg.modeling.passes import CPU_PASS_PIXELS, StageHook, Trip, pack, run_pass
from dassl_ssdg.modeling.replay import Replays
from dassl_ssdg.modeling.tasks import Block, Tasks, View, runs


class Network(nn.Module):
    """Takes images in [0, 1] and normalises them itself.

    With `mixed_precision`, the backbone trains in bfloat16. The head and all evaluation stay in float32.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, backbone: Backbone, norm: Norm, head: Head, tasks: Tasks, frozen: bool = False
    ) -> None:
        super().__init__()
        norm.install(backbone, tasks)
        use_cpu_layers(backbone)
        self.backbone, self.norm, self.head, self.tasks, self.frozen = backbone, norm, head, tasks, frozen
        self.has_local_tasks = bool(tasks.names) and (norm.per_task or head.per_task)
        self.mixed_precision = False
        self.replays: Replays | None = None
        self.register_buffer("mean", torch.tensor(backbone.pixel_mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(backbone.pixel_std).view(1, 3, 1, 1))
        if frozen:
            backbone.requires_grad_(False).eval()
        backbone.to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> "Network":
        super().train(mode)
        self.backbone.train(mode and not self.frozen)
        return self

    def autocast(self, enabled: bool = True) -> torch.autocast:
        return torch.autocast(self.mean.device.type, torch.bfloat16, enabled=enabled and self.mixed_precision)

    def forward(self, images: Tensor) -> Tensor:
        """The global task's logits: all that a simple trainer needs."""
        if self.training and self.has_local_tasks:
            raise InputError(
                "This trainer calls the network without the images' domains, which would leave its local "
                "tasks untrained. Use Trainer.supervised_loss, or a norm and a head not split by task."
            )
        view = View(images, (Block(len(images)),))
        return self.predict([view], "train" if self.training else "test")[0].logits

    def probabilities(self, images: Tensor) -> dict[str, Tensor]:
        """Class probabilities under each test fusion. Every task sees every image."""
        return fuse(self.test_prediction(images))

    def test_prediction(self, images: Tensor) -> Prediction:
        return self.predict([View(images, (Block(len(images)),))], "test")[0]

    def predict(
        self, views: Sequence[View], purpose: Purpose, hooks: Sequence[StageHook] = ()
    ) -> list[Prediction]:
        """Runs the views together. They share the convolutions' work but never batch statistics."""
        every_task = self.has_local_tasks and (purpose == "test" or self.head.reads_every_task)
        plans = [self._plan(view, every_task) for view in views]
        outputs = iter(self._run([trip for plan in plans for trip in plan], purpose, hooks))
        predictions = []
        for view, plan in zip(views, plans):
            (overall, *local), (maps, *_) = zip(*(next(outputs) for _ in plan))
            homes, each = self._homes(view), None
            own = local[0] if local else overall
            if every_task:
                each = torch.stack(local) if local else overall.expand(self.tasks.local_count, -1, -1)
                own = own_rows(each, homes)
            features = Features(overall, self.norm.global_slices(view.blocks), homes, own, each, maps)
            predictions.append(self.head(features, purpose))
        return predictions

    def embed(self, view: View, purpose: Purpose = "pseudo_label") -> Tensor:
        """The global task's features, `[B, D]`, without moving any running statistic."""
        return self._run([self._global_trip(view, tracked=False)], purpose, ())[0][0]

    def _homes(self, view: View) -> Homes:
        return runs(view.blocks, self.tasks.home) if self.has_local_tasks else []

    def _global_trip(self, view: View, tracked: bool = True) -> Trip:
        slices = self.norm.global_slices(view.blocks)
        return Trip(view, [Group(rows.stop - rows.start, tracked=tracked) for rows in slices])

    def _plan(self, view: View, every_task: bool) -> list[Trip]:
        """The global trip, then either one through the images' own tasks or one through each task."""
        trips = [self._global_trip(view)]
        sizes = [(home, rows.stop - rows.start) for home, rows in self._homes(view)]
        if self.norm.per_task and every_task:
            # Visitors to a task must not move the running statistics of its own domain.
            for task in range(self.tasks.local_count):
                trips.append(Trip(view, [Group(size, task, tracked=home == task) for home, size in sizes]))
        elif self.norm.per_task:
            trips.append(Trip(view, [Group(size, home) for home, size in sizes]))
        return trips

    def _run(
        self, trips: Sequence[Trip], purpose: Purpose, hooks: Sequence[StageHook]
    ) -> list[tuple[Tensor, Tensor | None]]:
        fresh = iter(
            self._run_backbone([trip for trip in trips if not trip.view.is_embedded], purpose, hooks)
        )
        return [(trip.view.pixels, None) if trip.view.is_embedded else next(fresh) for trip in trips]

    def _run_backbone(
        self, trips: Sequence[Trip], purpose: Purpose, hooks: Sequence[StageHook]
    ) -> list[tuple[Tensor, Tensor]]:
        max_pixels = CPU_PASS_PIXELS if self.mean.device.type == "cpu" else math.inf
        features: list[tuple[Tensor, Tensor]] = []
        replays = self.replays if self.training else None
        # Evaluation has no backward pass to share, so joining its trips would only add copies.
        for together in pack(trips, max_pixels if self.training else 0):
            images = torch.cat([trip.view.pixels for trip in together]).sub_(self.mean).div_(self.std)
            images = images.contiguous(memory_format=torch.channels_last)
            with self.autocast(purpose != "test"):
                features += run_pass(self.backbone, self.norm, images, together, hooks, replays)
        return features
