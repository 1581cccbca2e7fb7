"""Backbones: normalised images in, one feature vector for each out."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import Count, Location
from dassl_ssdg.core.registry import BACKBONE_REGISTRY, Entry
from dassl_ssdg.modeling.weights_file import load_weights


@BACKBONE_REGISTRY.require
class Backbone(nn.Module):
    """The contract: set `feature_dim` and write `feature_map`. Call norm layers with the input alone.

    Attributes:
        stages: names of the submodules whose outputs feature augmenters may change, in order.
        channels_first: whether those outputs have their channels on axis 1, or else on the last axis.
    """

    feature_dim: int
    stages: Sequence[str] = ()
    channels_first = True
    pixel_mean: Sequence[float] = (0.485, 0.456, 0.406)
    pixel_std: Sequence[float] = (0.229, 0.224, 0.225)

    def feature_map(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def encode_text(self, texts: Sequence[str], weights: str) -> Tensor:
        """`[N, D]`, if it gives TEXT_TOWER. `weights` is MODEL.BACKBONE.WEIGHTS."""
        raise NotImplementedError

    def channel_axis(self, feature_map: Tensor) -> int:
        return 1 if self.channels_first and feature_map.ndim == 4 else -1

    @torch.no_grad()
    def stage_channels(self, image_size: Sequence[int]) -> list[int]:
        found: list[int] = []
        with ExitStack() as hooks:
            for stage in map(self.get_submodule, self.stages):
                hooks.enter_context(
                    stage.register_forward_hook(
                        lambda _, __, out: found.append(out.shape[self.channel_axis(out)])
                    )
                )
            self.eval().feature_map(torch.zeros(1, 3, *image_size))
        self.train()
        return found

    def pool(self, feature_map: Tensor) -> Tensor:
        return feature_map.mean((2, 3))

    def forward(self, images: Tensor) -> Tensor:
        return self.pool(self.feature_map(images))


@BACKBONE_REGISTRY.register("small_cnn")
class SmallCNN(Backbone):
    """Four convolutions, for images of about 32 px; there are no pretrained weights."""

    def __init__(self, width: Count = 16, pretrained: bool = False, weights: Location = "") -> None:
        super().__init__()
        if pretrained and not weights:
            raise InputError("small_cnn has no pretrained weights. Set MODEL.BACKBONE.PRETRAINED off.")
        channels = [3, width, 2 * width, 4 * width, 8 * width]
        self.model = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)
                )
                for before, after, stride in zip(channels, channels[1:], (2, 1, 2, 2))
            )
        )
        self.feature_dim = channels[-1]
        self.stages = [f"model.{number}" for number in range(len(self.model))]
        if weights:
            load_weights(self.model, Path(weights).expanduser())

    def feature_map(self, images: Tensor) -> Tensor:
        return self.model(images)


@cache
def _outline(model_name: str) -> Any:
    """A timm model's layers, with no memory behind them."""
    import timm

    with torch.device("meta"):
        return timm.create_model(model_name, num_classes=0)


def _cached_weights(pretrained_cfg: dict[str, Any]) -> dict[str, Any]:
    """Points timm to weights fetched earlier. It would ask the hub again, so a bad link could fail a run."""
    from huggingface_hub import try_to_load_from_cache

    repository, name = pretrained_cfg.get("hf_hub_id"), pretrained_cfg.get("hf_hub_filename")
    path = try_to_load_from_cache(repository, "model.safetensors") if repository and not name else None
    return {"file": path, "custom_load": False} if isinstance(path, str) else {}


class TimmBackbone(Backbone):
    """A timm model with its weights from the Hugging Face hub, or from the local file `weights`.

    A transformer ignores what is left of an image after its last whole patch. With `whole_patches`, an image
    is first enlarged to the next multiple of the patch.
    """

    model_name: str
    model: Any
    projection_dim = 0  # of a last linear layer that belongs to the features

    def __init__(
        self,
        image_size: Sequence[int],
        pretrained: bool = True,
        weights: Location = "",
        whole_patches: bool = True,
    ) -> None:
        super().__init__()
        import timm

        create = partial(timm.create_model, self.model_name, num_classes=self.projection_dim)
        try:
            outline = _outline(self.model_name)
            patch = (
                getattr(getattr(outline, "patch_embed", None), "patch_size", None) if whole_patches else None
            )
            steps = timm.layers.to_2tuple(patch or 1)
            size = tuple(-(-side // step) * step for side, step in zip(image_size, steps))
            self.enlarged_size = None if size == tuple(image_size) else size
            # Transformers are built for one image size, and their pretrained positions are resampled to it.
            sized: Any = {"img_size": size} if outline.pretrained_cfg.get("fixed_input_size") else {}
            cached = _cached_weights(outline.pretrained_cfg)
            self.model = create(pretrained=pretrained and not weights, pretrained_cfg_overlay=cached, **sized)
        except Exception as error:  # the hub's client and timm raise many kinds
            raise InputError(
                f"Cannot get {self.model_name} with its weights: {error}\nGive a local file as "
                "MODEL.BACKBONE.WEIGHTS, or set MODEL.BACKBONE.PRETRAINED off."
            ) from error
        if weights:
            classifiers = outline.pretrained_cfg.get("classifier") or ()
            classifiers = [classifiers] if isinstance(classifiers, str) else classifiers
            family = sys.modules[type(self.model).__module__]
            resample = getattr(family, "checkpoint_filter_fn", None) if sized else None
            load_weights(self.model, Path(weights).expanduser(), classifiers, resample)
        self.pixel_mean, self.pixel_std = self.model.pretrained_cfg["mean"], self.model.pretrained_cfg["std"]
        self.channels_first = getattr(self.model, "output_fmt", "NCHW") != "NHWC"
        names = dict(self.model.named_modules())
        levels = [level for level in getattr(self.model, "feature_info", []) if level["module"] in names]
        self.stages = [f"model.{level['module']}" for level in levels if level["reduction"] > 2]  # no stem
        self.feature_dim = self._feature_dim(image_size)

    def _feature_dim(self, image_size: Sequence[int]) -> int:
        hidden = getattr(self.model, "head_hidden_size", None)
        return int(self.projection_dim or hidden or self.model.num_features)

    def feature_map(self, images: Tensor) -> Tensor:
        if self.enlarged_size:
            images = F.interpolate(images, self.enlarged_size, mode="bilinear")
        return self.model.forward_features(images)

    def pool(self, feature_map: Tensor) -> Tensor:
        return self.model.forward_head(feature_map, pre_logits=not self.projection_dim)


@BACKBONE_REGISTRY.register("resnet18")
class ResNet18(TimmBackbone):
    """ResNet-18 with torchvision's first ImageNet weights, as in the papers."""

    model_name = "resnet18.tv_in1k"


@BACKBONE_REGISTRY.register("resnet50")
class ResNet50(TimmBackbone):
    """ResNet-50 with torchvision's first ImageNet weights, as in the papers."""

    model_name = "resnet50.tv_in1k"


@BACKBONE_REGISTRY.register("dinov2_small")
class DinoV2Small(TimmBackbone):
    """DINOv2's ViT-S/14 (Oquab et al., 2023): the class token beside the mean of the patch tokens.

    Each half is scaled to a root mean square of 1, or the class token would outweigh the other.
    """

    model_name = "vit_small_patch14_dinov2.lvd142m"

    def _feature_dim(self, image_size: Sequence[int]) -> int:
        return 2 * super()._feature_dim(image_size)

    def pool(self, feature_map: Tensor) -> Tensor:
        halves = torch.stack([feature_map[:, 0], feature_map[:, 1:].mean(1)], 1).float()
        return F.normalize(halves, dim=2).flatten(1) * halves.shape[2] ** 0.5


class NamedTimmBackbone(TimmBackbone):
    """Any timm model. Some work only at their own image size, and say so only when they are run."""

    def _feature_dim(self, image_size: Sequence[int]) -> int:
        try:
            with torch.no_grad():
                width: int = self.eval()(torch.zeros(1, 3, *image_size)).shape[1]
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(
                f"{self.model_name} cannot take images of {list(image_size)}: {str(error)[:200]}\n"
                f"It was made for INPUT.SIZE {list(self.model.pretrained_cfg['input_size'][1:])}."
            ) from error
        self.train()
        return width


@cache
def _timm_entry(name: str) -> Entry | None:
    import timm

    is_listed = timm.is_model(name) and ("." not in name or name in timm.list_pretrained())
    if not (is_listed or name.startswith(("hf-hub:", "hf_hub:"))):
        return None
    attributes = {"model_name": name, "__module__": __name__}
    return Entry(name, type("NamedTimmBackbone", (NamedTimmBackbone,), attributes))


BACKBONE_REGISTRY.fallback = _timm_entry
BACKBONE_REGISTRY.hint = "Any name of `timm.list_models()` works too, as does hf-hub:OWNER/MODEL."
