"""Image-text backbones, whose features can be compared with those of a sentence.

The image tower is timm's, so a saved model needs neither open_clip nor the hub. The text tower is
open_clip's. It runs once for a set of sentences, and its output is cached.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor

from dassl_ssdg.core.capabilities import TEXT_TOWER
from dassl_ssdg.core.errors import InputError, import_extra
from dassl_ssdg.core.files import atomic_path
from dassl_ssdg.core.formats import COMPUTATION_VERSION
from dassl_ssdg.core.options import Location
from dassl_ssdg.core.registry import BACKBONE_REGISTRY
from dassl_ssdg.core.seeding import short_digest
from dassl_ssdg.data.cache import cache_folder, writing_to
from dassl_ssdg.data.catalog import file_stamp
from dassl_ssdg.modeling.backbones import TimmBackbone

WEIGHTS_FILE = "open_clip_model.safetensors"
TEXT_BATCH = 64


class ImageTextBackbone(TimmBackbone):
    """`weights` is an open_clip checkpoint of both towers. Features have a root mean square of 1."""

    gives = (TEXT_TOWER,)
    repository: str
    open_clip_name: str

    def __init__(
        self,
        image_size: Sequence[int],
        pretrained: bool = True,
        weights: Location = "",
        whole_patches: bool = True,
    ) -> None:
        weights = weights or (str(self._download(WEIGHTS_FILE)) if pretrained else "")
        super().__init__(image_size, False, weights, whole_patches)

    def pool(self, feature_map: Tensor) -> Tensor:
        return F.normalize(super().pool(feature_map).float()) * self.feature_dim**0.5

    def encode_text(self, texts: Sequence[str], weights: str) -> Tensor:
        checkpoint = Path(weights).expanduser() if weights else self._download(WEIGHTS_FILE)
        key = [COMPUTATION_VERSION, self.open_clip_name, str(checkpoint), file_stamp(checkpoint), list(texts)]
        path = cache_folder() / "texts" / f"{short_digest(key)}.npy"
        with writing_to(path.parent, "MODEL.HEAD to linear"), FileLock(path.with_suffix(".lock")):
            if not path.exists():
                features = self._run_text_tower(texts, checkpoint)
                with atomic_path(path) as scratch, scratch.open("wb") as file:
                    np.save(file, features.numpy())
            return torch.from_numpy(np.load(path))

    @torch.no_grad()
    def _run_text_tower(self, texts: Sequence[str], checkpoint: Path) -> Tensor:
        open_clip = import_extra("open_clip", "clip", "The text head")
        tokens = self._tokenize(open_clip, texts, checkpoint)
        try:
            towers = open_clip.create_model(self.open_clip_name, pretrained=str(checkpoint)).eval()
        except Exception as error:  # each format's reader raises its own kinds
            raise InputError(
                f"{checkpoint} is no open_clip checkpoint of {self.open_clip_name} with its text tower: "
                f"{str(error)[:200]}"
            ) from error
        return torch.cat([towers.encode_text(batch, normalize=True) for batch in tokens.split(TEXT_BATCH)])

    def _tokenize(self, open_clip: Any, texts: Sequence[str], checkpoint: Path) -> Tensor:
        return open_clip.get_tokenizer(self.open_clip_name)(list(texts))

    def _download(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            known = try_to_load_from_cache(self.repository, name)  # asks no server
            return Path(known if isinstance(known, str) else hf_hub_download(self.repository, name))
        except Exception as error:  # the hub's client raises many kinds
            raise InputError(
                f"Cannot get {name} of {self.repository}: {error}\nGive a local copy of {WEIGHTS_FILE} as "
                "MODEL.BACKBONE.WEIGHTS, with that repository's tokenizer.json beside it."
            ) from error


@BACKBONE_REGISTRY.register("clip_b32")
class ClipB32(ImageTextBackbone):
    """OpenAI's CLIP ViT-B/32 (Radford et al., 2021), with its text tower."""

    model_name, projection_dim = "vit_base_patch32_clip_quickgelu_224.openai", 512
    repository, open_clip_name = "timm/vit_base_patch32_clip_224.openai", "ViT-B-32-quickgelu"


@BACKBONE_REGISTRY.register("clip_b16")
class ClipB16(ImageTextBackbone):
    """OpenAI's CLIP ViT-B/16 (Radford et al., 2021), with its text tower."""

    model_name, projection_dim = "vit_base_patch16_clip_quickgelu_224.openai", 512
    repository, open_clip_name = "timm/vit_base_patch16_clip_224.openai", "ViT-B-16-quickgelu"


@BACKBONE_REGISTRY.register("siglip_b16")
class SigLipB16(ImageTextBackbone):
    """SigLIP's ViT-B/16 (Zhai et al., 2023), with its text tower."""

    model_name = "vit_base_patch16_siglip_224.webli"
    repository, open_clip_name = "timm/ViT-B-16-SigLIP", "ViT-B-16-SigLIP"
    context_length = 64

    def _tokenize(self, open_clip: Any, texts: Sequence[str], checkpoint: Path) -> Tensor:
        """open_clip's own tokenizer would need all of transformers."""
        beside = checkpoint.with_name("tokenizer.json")
        file = beside if beside.exists() else self._download(beside.name)
        tokenizers = import_extra("tokenizers", "clip", "The text head")
        tokenizer = tokenizers.Tokenizer.from_file(str(file)).compile()
        end, rows = tokenizer.token_to_id("</s>"), []
        for text in map(open_clip.tokenizer.canonicalize_text, texts):
            ids = tokenizer.encode(text, add_special_tokens=False).ids[: self.context_length - 1]
            rows.append(ids + [end] * (self.context_length - len(ids)))  # the end token is the padding too
        return torch.tensor(rows)
