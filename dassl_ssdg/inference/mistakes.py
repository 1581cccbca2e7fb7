"""A model's most confident mistakes, each with where it looked, by Grad-CAM (Selvaraju et al., 2017)."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import isqrt
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.data.images import load_image
from dassl_ssdg.data.records import Record
from dassl_ssdg.data.store import as_unit_floats
from dassl_ssdg.modeling.model_file import Model
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import Block, View
from dassl_ssdg.runtime.device import isolated

COUNT = 12
MIN_SIDE = 4  # of a map that can show a place


@dataclass(frozen=True)
class Mistake:
    """`pixels` are `[H, W, 3]` bytes, as the network saw them; `heat` is `[H, W]` in [0, 1]."""

    record: Record
    guess: int
    confidence: float
    pixels: np.ndarray
    heat: np.ndarray


def worst_mistakes(
    model: Model, folder: Path, records: Sequence[Record], probabilities: np.ndarray
) -> list[Mistake]:
    """The surest of each true class first, so that the largest class does not fill the gallery."""
    guesses, confidence, turns = probabilities.argmax(1), probabilities.max(1), Counter[int]()
    ranked = []
    for row in np.argsort(-confidence, kind="stable"):
        if (label := records[row].label) != guesses[row]:
            turns[label] += 1
            ranked.append((turns[label], -confidence[row], row))
    mistakes = []
    for _, _, row in sorted(sorted(ranked)[:COUNT], key=lambda each: each[1]):
        pixels, guess = load_image(folder / records[row].path, model.geometry), int(guesses[row])
        heat = grad_cam(model.network, as_unit_floats(torch.from_numpy(pixels)[None]), guess)
        mistakes.append(Mistake(records[row], guess, float(confidence[row]), pixels, heat.numpy()))
    return mistakes


def grad_cam(network: Network, image: Tensor, label: int) -> Tensor:
    """For one image `[1, 3, H, W]`, the evidence for a class at the last stage that can show it, `[H, W]`.

    A backbone that names no stages gets the size of its input's gradient instead.
    """
    backbone, device, outputs = network.eval().backbone, network.mean.device, list[Tensor]()
    image = image.to(device).requires_grad_()
    with isolated(device), ExitStack() as hooks:
        for stage in map(backbone.get_submodule, backbone.stages):
            hooks.enter_context(stage.register_forward_hook(lambda _, __, output: outputs.append(output)))
        logits = network.head.global_logits(network.embed(View(image, (Block(1),)), "test"))[0]
        of_the_image, *gradients = torch.autograd.grad(logits[label] - logits.mean(), [image, *outputs])
    heat = F.avg_pool2d(of_the_image.abs().sum(1), 8, ceil_mode=True)[0]
    for output, gradient in zip(outputs, gradients):
        maps, slopes = (_as_grid(network, each.detach()) for each in (output, gradient))
        # A transformer that reads only its class token has no gradient at its last block's patches.
        if maps is not None and slopes is not None and min(maps.shape[1:]) >= MIN_SIDE and slopes.any():
            if output.ndim == 4:
                heat = (slopes.mean((1, 2), keepdim=True) * maps).sum(0).relu()
            else:  # LayerNorm ignores a token's own direction, so it is set against the mean token
                heat = (slopes * (maps - maps.mean((1, 2), keepdim=True))).sum(0).relu()
    heat = F.interpolate(heat[None, None], image.shape[2:], mode="bilinear")[0, 0]
    return (heat / heat.max().clamp(min=1e-12)).cpu()


def _as_grid(network: Network, output: Tensor) -> Tensor | None:
    """A stage's output for one image as `[C, h, w]`. A transformer's patches follow its other tokens."""
    maps = output.movedim(network.backbone.channel_axis(output), 1)[0]
    if maps.ndim != 2:
        return maps if maps.ndim == 3 else None
    embedding = next((each for each in network.backbone.modules() if getattr(each, "grid_size", None)), None)
    height, width = getattr(embedding, "grid_size", [isqrt(maps.shape[1])] * 2)
    return (
        maps[:, -height * width :].unflatten(1, (height, width)) if height * width <= maps.shape[1] else None
    )
