"""Loggers: where a run's numbers go, beside its own files. They never change what it computes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dassl_ssdg.core.errors import import_extra
from dassl_ssdg.core.registry import LOGGER_REGISTRY
from dassl_ssdg.core.seeding import short_digest

Scalars = Mapping[str, float]


@LOGGER_REGISTRY.require
class Logger:
    """The contract: `log` is called inside `opened`, for the steps, the epochs and the final scores."""

    @contextmanager
    def opened(self, folder: Path, config: Mapping[str, Any], first_step: int) -> Iterator[None]:
        """`first_step` is above 1 if the run in `folder` is resumed, or only scored again."""
        yield

    def log(self, scalars: Scalars, step: int) -> None:
        raise NotImplementedError


@LOGGER_REGISTRY.register("tensorboard")
class TensorBoard(Logger):
    """Event files in the run's folder, for `tensorboard --logdir`. It is on by default."""

    @contextmanager
    def opened(self, folder: Path, config: Mapping[str, Any], first_step: int) -> Iterator[None]:
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(str(folder / "tensorboard"), purge_step=first_step) as self.writer:
            yield

    def log(self, scalars: Scalars, step: int) -> None:
        for name, value in scalars.items():
            self.writer.add_scalar(name, value, step)


@LOGGER_REGISTRY.register("wandb")
class WeightsAndBiases(Logger):
    """Weights & Biases. It sends the config and the numbers, and no image; `offline` sends nothing."""

    def __init__(self, project: str = "dassl_ssdg", offline: bool = False) -> None:
        self.wandb, self.project, self.offline = (
            import_extra("wandb", "wandb", "This logger"),
            project,
            offline,
        )

    @contextmanager
    def opened(self, folder: Path, config: Mapping[str, Any], first_step: int) -> Iterator[None]:
        options = {"name": folder.name, "dir": folder, "config": dict(config), "project": self.project}
        options |= {"mode": "offline"} if self.offline else {"resume": "allow"}
        with self.wandb.init(id=_run_id(folder, config), **options) as self.run:
            self.run.define_metric("*", step_metric="step")  # its own counter could not go back on resuming
            yield

    def log(self, scalars: Scalars, step: int) -> None:
        self.run.log({**scalars, "step": step})


@LOGGER_REGISTRY.register("mlflow")
class MLflow(Logger):
    """MLflow, at `tracking_uri` or else where its own settings say."""

    def __init__(self, experiment: str = "dassl_ssdg", tracking_uri: str = "") -> None:
        self.mlflow, self.experiment, self.tracking_uri = (
            import_extra("mlflow", "mlflow", "This logger"),
            experiment,
            tracking_uri,
        )

    @contextmanager
    def opened(self, folder: Path, config: Mapping[str, Any], first_step: int) -> Iterator[None]:
        self.client, tag = self.mlflow.MlflowClient(self.tracking_uri or None), _run_id(folder, config)
        known = self.client.get_experiment_by_name(self.experiment)
        experiment = known.experiment_id if known else self.client.create_experiment(self.experiment)
        earlier = self.client.search_runs([experiment], f"tags.dassl_ssdg = '{tag}'")
        run = (
            earlier[0]
            if earlier
            else self.client.create_run(experiment, tags={"dassl_ssdg": tag}, run_name=folder.name)
        )
        self.run_id, status = run.info.run_id, "FAILED"
        if not earlier:
            self.client.log_batch(
                self.run_id,
                params=[self.mlflow.entities.Param(key, str(value)) for key, value in config.items()],
            )
        try:
            yield
            status = "FINISHED"
        finally:
            self.client.set_terminated(self.run_id, status)

    def log(self, scalars: Scalars, step: int) -> None:
        for name, value in scalars.items():
            self.client.log_metric(self.run_id, name, value, step=step)


def _run_id(folder: Path, config: Mapping[str, Any]) -> str:
    """The same when a run is resumed."""
    return short_digest([str(folder.resolve()), config])
