"""Style and content distances of the compact AdaIN, judged by a network that it was not trained against."""

import argparse
import random
from pathlib import Path

import numpy as np
import timm
import torch
from style_images import split_styles
from tabulate import tabulate
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import normalize
from torchvision.utils import save_image

from dassl_ssdg.augmenters.style.compact import CompactAdaIN
from dassl_ssdg.augmenters.style.engine import StyleEngine
from dassl_ssdg.augmenters.style.fourier import FourierMixing
from dassl_ssdg.augmenters.style.statistics import adain, channel_moments
from dassl_ssdg.data.images import Geometry, load_image
from dassl_ssdg.data.listing import list_images

JUDGE = "resnet50.tv_in1k"
JUDGE_STAGES = (0, 1, 2, 3)  # the stem and the first three stages
GRID_ROWS = 4
COLUMNS = ("Style (moments)", "Style (Gram)", "Content", "Content kept, %", "Beats colour transfer, %")


def read(paths: list[Path], side: int) -> Tensor:
    pixels = np.stack([load_image(path, Geometry(side, side, "crop")) for path in paths])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255


def restyle(engine: StyleEngine, contents: Tensor, styles: Tensor, strength: float) -> Tensor:
    described = engine.describe(engine.encode(styles))
    strengths = torch.full((len(contents),), strength)
    return engine.render(
        engine.encode(contents), described, strengths, (contents.shape[2], contents.shape[3])
    )


def candidates(contents: Tensor, styles: Tensor) -> dict[str, Tensor]:
    compact = CompactAdaIN()
    return {
        "untouched": contents,
        "colour transfer": adain(contents, *channel_moments(styles)).clamp(0, 1),
        "fourier": restyle(FourierMixing(), contents, styles, 1.0),
        "adain at 0.5": restyle(compact, contents, styles, 0.5),
        "adain": restyle(compact, contents, styles, 1.0),
    }


def judge_images(judge: nn.Module, images: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
    """Each stage's channel moments and Gram matrix, and the last stage's centred, unit-length map."""
    chunks = [
        judge(normalize(chunk, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)) for chunk in images.split(8)
    ]
    stages = [torch.cat(parts) for parts in zip(*chunks, strict=True)]
    moments = [torch.cat(channel_moments(stage), dim=1) for stage in stages]
    grams = [(stage.flatten(2) @ stage.flatten(2).mT).flatten(1) for stage in stages]
    layout = stages[-1] - stages[-1].mean(dim=(2, 3), keepdim=True)
    return moments, grams, functional.normalize(layout.flatten(1))


def relative_distance(found: list[Tensor], wanted: list[Tensor]) -> Tensor:
    """Per image, |found - wanted| / |wanted|, averaged over the stages."""
    distances = [(a - b).norm(dim=1) / b.norm(dim=1) for a, b in zip(found, wanted, strict=True)]
    return torch.stack(distances).mean(dim=0)


def score(judge: nn.Module, outputs: dict[str, Tensor], styles: Tensor) -> dict[str, list[float]]:
    style_moments, style_grams, _ = judge_images(judge, styles)
    content_layout = judge_images(judge, outputs["untouched"])[2]
    scores, style_distances = {}, {}
    for name, images in outputs.items():
        moments, grams, layout = judge_images(judge, images)
        style_distances[name] = relative_distance(moments, style_moments)
        similarity = layout @ content_layout.T
        scores[name] = [
            style_distances[name].mean().item(),
            relative_distance(grams, style_grams).mean().item(),
            (1 - similarity.diagonal()).clamp(min=0).mean().item(),
            100 * (similarity.argmax(dim=1) == torch.arange(len(images))).float().mean().item(),
        ]
    for name, distances in style_distances.items():
        scores[name].append(100 * (distances < style_distances["colour transfer"]).float().mean().item())
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--styles", type=Path, required=True, help="folder with art/ and medical/")
    parser.add_argument("--contents", type=Path, nargs="+", required=True, help="folders, scored one by one")
    parser.add_argument("--sides", type=int, nargs="+", default=[64, 224])
    parser.add_argument("--pairs", type=int, default=99)
    parser.add_argument("--judge", default=JUDGE, help="a timm model")
    parser.add_argument("--grid", type=Path, help="picture to write; a row is a style, then the table's rows")
    options = parser.parse_args()

    torch.set_grad_enabled(False)
    judge = timm.create_model(
        options.judge, pretrained=True, features_only=True, out_indices=JUDGE_STAGES
    ).eval()
    held_out = split_styles(options.styles)["held_out"]
    table, pictures = [], []
    for folder in options.contents:
        generator = random.Random(0)
        content_paths = generator.sample(list_images(folder), options.pairs)
        style_paths = (generator.sample(held_out, len(held_out)) * options.pairs)[: options.pairs]
        for side in options.sides:
            styles = read(style_paths, side)
            outputs = candidates(read(content_paths, side), styles)
            table += [[folder.name, side, name, *row] for name, row in score(judge, outputs, styles).items()]
            shown = torch.stack([images[:GRID_ROWS] for images in (styles, *outputs.values())], dim=1)
            pictures.append(functional.interpolate(shown.flatten(0, 1), max(options.sides), mode="bilinear"))
    formats = ("", "", "", ".3f", ".3f", ".3f", ".0f", ".0f")
    print(tabulate(table, ("Contents", "Side", "Output", *COLUMNS), "github", floatfmt=formats))
    if options.grid:
        save_image(torch.cat(pictures), options.grid, nrow=1 + len(outputs))


if __name__ == "__main__":
    main()
