"""The network: a backbone with its norm and inserts, and a head, built for a list of tasks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.part import check_shape
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.fusion import fuse
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.inserts import Insert
from dassl_ssdg.modeling.norms import Group, Norm
from dassl_ssdg.modeling.outputs import Features, Prediction, Purpose, TaskSlices, local_rows
from dassl_ssdg.modeling.passes import ForwardRequest, StageHook, after_stages
from dassl_ssdg.modeling.tuning import fixed_modules
from dassl_ssdg.modeling.views import AnyView, Block, FeatureView, StageView, Tasks, View, runs
from dassl_ssdg.runtime import compiling
from dassl_ssdg.runtime.executor import Accelerated, Pass


class Embedding(NamedTuple):
    features: Tensor
    maps: Tensor | None = None
    side_outputs: Mapping[str, Tensor] = {}


class Network(Accelerated):
    """Takes images in [0, 1] and normalises them itself. The head and all testing are in float32.

    `fixed` names the modules of the backbone that do not train; `frozen` says that this is all of it.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, backbone: Backbone, norm: Norm, head: Head, tasks: Tasks, inserts: Mapping[str, Insert]
    ) -> None:
        super().__init__()
        self.backbone, self.norm, self.head, self.tasks = backbone, norm, head, tasks
        self.inserts = nn.ModuleDict(inserts)
        self.has_local_tasks = bool(tasks.names) and (norm.per_task or head.per_task)
        self.fixed = fixed_modules(backbone, "backbone")
        self.frozen = self.fixed == ["backbone"]
        self.register_buffer("mean", torch.tensor(backbone.pixel_mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(backbone.pixel_std).view(1, 3, 1, 1))
        self.train()

    def train(self, mode: bool = True) -> "Network":
        super().train(mode)
        for name in self.fixed:
            self.get_submodule(name).eval()
        return self

    def autocast(self, enabled: bool = True) -> torch.autocast:
        """The precision in which the backbone trains."""
        return self.executor.autocast(self.mean.device, enabled)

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
        return fuse(self.predict([View(images, (Block(len(images)),))], "test")[0])

    def predict(
        self, views: Sequence[AnyView], purpose: Purpose, hooks: Sequence[StageHook] = ()
    ) -> list[Prediction]:
        """Runs the views together. They share the convolutions' work but never batch statistics."""
        every_task = self.has_local_tasks and (purpose == "test" or self.head.reads_every_task)
        plans = [[] if isinstance(view, FeatureView) else self._plan(view, every_task) for view in views]
        computed = iter(self._run([request for plan in plans for request in plan], purpose, hooks))
        predictions = []
        for view, plan in zip(views, plans):
            known = [Embedding(view.features)] if isinstance(view, FeatureView) else []
            (overall, maps, side_outputs), *others = known or [next(computed) for _ in plan]
            slices, by_task, per_task = self._task_slices(view), [each.features for each in others], None
            local = by_task[0] if by_task else overall
            if every_task:
                per_task = torch.stack(by_task) if by_task else overall.expand(self.tasks.local_count, -1, -1)
                local = local_rows(per_task, slices)
            groups = self.norm.global_slices(view.blocks)
            predictions.append(
                self.head(Features(overall, groups, slices, local, per_task, maps, side_outputs), purpose)
            )
        return predictions

    def embed(self, view: AnyView, purpose: Purpose = "pseudo_label") -> Tensor:
        """The global task's features, `[B, D]`, without moving any running statistic."""
        if isinstance(view, FeatureView):
            return view.features
        return self._run([self._global_request(view, tracked=False)], purpose, ())[0].features

    def _task_slices(self, view: AnyView) -> TaskSlices:
        return runs(view.blocks, self.tasks.task_of) if self.has_local_tasks else []

    def _global_request(self, view: View | StageView, tracked: bool = True) -> ForwardRequest:
        slices = self.norm.global_slices(view.blocks)
        return ForwardRequest(view, [Group(rows.stop - rows.start, tracked=tracked) for rows in slices])

    def _plan(self, view: View | StageView, every_task: bool) -> list[ForwardRequest]:
        """Through the global task, and then either through the images' own tasks or through each task."""
        requests = [self._global_request(view)]
        sizes = [(task, rows.stop - rows.start) for task, rows in self._task_slices(view)]
        if self.norm.per_task and every_task:
            # Visitors to a task must not move the running statistics of its own domain.
            for host in range(self.tasks.local_count):
                requests.append(
                    ForwardRequest(view, [Group(size, host, task == host) for task, size in sizes])
                )
        elif self.norm.per_task:
            requests.append(ForwardRequest(view, [Group(size, task) for task, size in sizes]))
        return requests

    def _pass(self, requests: Sequence[ForwardRequest], may_skip: bool) -> Pass:
        views, groups = (
            [each.view for each in requests],
            [group for each in requests for group in each.groups],
        )
        inputs, wanted = torch.cat([view.rows for view in views]), None
        if may_skip and any(view.wanted is not None for view in views):
            everyone = inputs.new_ones(len(inputs), dtype=torch.bool)
            wanted = torch.cat(
                [everyone[: len(view)] if view.wanted is None else view.wanted for view in views]
            )
        if isinstance(views[0], StageView):
            return Pass(inputs, groups, self.training, wanted, views[0].prefix)
        return Pass(inputs.sub_(self.mean).div_(self.std), groups, self.training, wanted)

    def _run(
        self, requests: Sequence[ForwardRequest], purpose: Purpose, hooks: Sequence[StageHook]
    ) -> list[Embedding]:
        backbone = self.backbone
        embeddings: list[Embedding] = []
        for places in self.executor.passes([request.view.rows for request in requests], self.training):
            together = requests[places]
            work = self._pass(together, may_skip=self.head.reads_rows_alone and not (hooks or self.inserts))
            with (
                self.autocast(purpose != "test"),
                self.norm.grouped(work.groups),
                after_stages(backbone, together, self.inserts.values(), hooks),
            ):
                if compiling.is_compiled():
                    self.norm.prepare_compiled(work.inputs.device)
                maps = self.executor.feature_map(backbone, work, self.norm.grouped)
                features = check_shape(
                    backbone, backbone.pool(maps), (len(work.inputs), backbone.feature_dim)
                )
            sizes, side_outputs = (
                [len(each.view) for each in together],
                [each.side_outputs for each in together],
            )
            embeddings += map(Embedding, features.float().split(sizes), maps.split(sizes), side_outputs)
        return embeddings
