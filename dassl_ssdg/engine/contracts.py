"""`check_part`: a test that the author of any part can run, in the manner of scikit-learn's checks."""

import copy
import itertools
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.config import ConfigSources, load_config, schema
from dassl_ssdg.core.capabilities import LOCAL_TASKS, gives_of, needs_of
from dassl_ssdg.core.errors import contract_error
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY, Entry, Registry
from dassl_ssdg.engine import builtin  # noqa: F401 (registers the components)
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.engine.run import prepare
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.modeling.model_file import load_model, save_model
from dassl_ssdg.pseudo_labeling.filters import Filter
from dassl_ssdg.pseudo_labeling.labelers import PseudoLabeler
from dassl_ssdg.runtime.device import isolated

STEPS = 3
SMALL_RUN = {
    "MODEL.BACKBONE": "small_cnn",
    "INPUT.SIZE": 32,
    "DATALOADER": {"TRAIN_X.BATCH_SIZE": 9, "TRAIN_U.BATCH_SIZE": 12},
    "TRAIN": {"MAX_STEPS": STEPS, "PRECISION": "fp32"},
    "OPTIM.LR": 0.003,
    "USE_CUDA": False,
}


def check_part(registry: Registry, name: str, settings: Mapping[str, Any] | None = None) -> None:
    """Trains a few steps with the part, on the demo data, and raises InputError if it breaks its contract.

    Its outputs must be finite and in range, it must leave its inputs as they are, two runs with one seed must
    agree, a run restored from a checkpoint must equal one that went on, and a saved model must predict what
    it did. `settings` are config overrides.
    """
    entry = registry.get(name)
    layers = [SMALL_RUN, _switching_on(registry, entry), settings or {}]
    data = RunData(load_config(ConfigSources("" if registry.kind == "dataset" else "demo", (), layers)))

    def require(condition: object, promise: str) -> None:
        if not condition:
            raise contract_error(entry.factory, promise)

    def watch(part: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        numbers = output[0] if isinstance(part, PseudoLabeler) else output
        require(((numbers >= 0) & (numbers <= 1 + 1e-5)).all(), "its output must lie in [0, 1]")
        if isinstance(part, PseudoLabeler):
            require(((numbers.sum(1) - 1).abs() < 1e-4).all(), "each of its guesses must sum to 1")
        else:
            require(torch.equal(_first_input(inputs), untouched.pop()), "it must leave its input as it is")

    untouched: list[Tensor] = []
    with isolated(data.device):
        whole, twin, resumed = prepare(data), prepare(data), prepare(data)
        for part in whole.trainer.modules():
            if type(part) is entry.factory and isinstance(part, Augmenter | Filter):
                part.register_forward_pre_hook(
                    lambda _, inputs: untouched.append(_first_input(inputs).clone())
                )
            if type(part) is entry.factory and isinstance(part, Augmenter | Filter | PseudoLabeler):
                part.register_forward_hook(watch)
        for _ in range(STEPS - 1):
            require(all(value.isfinite() for value in whole.step().values()), "the losses must stay finite")
            twin.step()
        require(_agree(whole, twin), "two runs with one seed must agree. Draw from self.random or from torch")
        resumed.restore(copy.deepcopy(whole.state()))
        require(
            _agree_in_a_step(whole, resumed),
            "a resumed run must equal an unbroken one. Keep state in buffers",
        )
        before = copy.deepcopy(whole.trainer.eval().state_dict())
        sample = data.pool.sample(data.samplers[1].positions(0))
        with torch.no_grad():
            whole.trainer.guess(sample)
        together, alone = (
            [fused for _, fused in whole.evaluator.predict(sample.pixels.split(size))]
            for size in (len(sample.pixels), 1)
        )
        require(_same(before, whole.trainer.state_dict()), "its state may change only while self.training")
        gap = max(
            abs(together[0][name][row] - one[name]).max() for row, one in enumerate(alone) for name in one
        )
        require(gap < 1e-3, "a test image's prediction must not depend on the rest of its batch")
        with tempfile.TemporaryDirectory() as folder:
            save_model(
                whole.model_with({"split": data.split.summary(), "steps": STEPS}), Path(folder, "model")
            )
            loaded = load_model(Path(folder, "model")).network.probabilities(sample.pixels)
        gap = max(abs(together[0][name] - each.detach().numpy()).max() for name, each in loaded.items())
        require(gap < 1e-4, "a saved model must predict what it did. Keep state in persistent buffers")


def _switching_on(registry: Registry, entry: Entry) -> dict[str, Any]:
    """FixMatch, keeping every pseudo-label so that all terms are at work, with the part in its place."""
    if registry.kind == "trainer":
        return {"TRAINER.NAME": entry.name}
    settings: dict[str, Any] = {"TRAINER.NAME": "FixMatch", "TRAINER.FILTERS.confidence": False}
    settings |= {key: entry.name for key, slot in schema.SLOTS.items() if slot.registry is registry}
    places = schema.SWITCHES | {f"{schema.VIEWS}.strong": AUGMENTER_REGISTRY}
    settings |= {f"{key}.{entry.name}": True for key, each in places.items() if each is registry}
    for need in needs_of(entry.factory) - {LOCAL_TASKS}:  # such as the insert whose side outputs a loss reads
        givers = (
            (key, each) for key, kind in places.items() for each in kind if need in gives_of(each.factory)
        )
        settings |= {f"{key}.{each.name}": True for key, each in itertools.islice(givers, 1)}
    if registry.kind == "backbone" and "pretrained" in entry.options:
        settings["MODEL.BACKBONE.PRETRAINED"] = False
    if LOCAL_TASKS in needs_of(entry.factory):
        settings["MODEL.HEAD"] = "multi_task"
    if "style_engine" in entry.build_arguments:
        settings["TRAINER.STYLE_ENGINE"] = "fourier"
    return settings


def _first_input(inputs: tuple[Any, ...]) -> Tensor:
    first: Tensor = getattr(inputs[0], "probabilities", inputs[0])
    return first


def _same(one: Mapping[str, Tensor], other: Mapping[str, Tensor]) -> bool:
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def _agree(one: Loop, other: Loop) -> bool:
    return _same(one.trainer.state_dict(), other.trainer.state_dict())


def _agree_in_a_step(one: Loop, other: Loop) -> bool:
    return _same(one.step(), other.step()) and _agree(one, other)
