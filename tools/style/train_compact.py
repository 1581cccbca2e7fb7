"""Train the compact AdaIN against VGG-16's features and write its weights."""

import argparse
import random
import time
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from style_images import split_styles
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.transforms.functional import normalize
from training_images import training_images

from dassl_ssdg.augmenters.style.compact_network import CompactNetwork

TEACHER = "vgg16.tv_in1k"
TEACHER_TAPS = (1, 6, 11, 18)  # relu1_1, relu2_1, relu3_1, relu4_1
SIDE = 64
WARM_UP_SHARE = 0.02
REPORT_EVERY = 250


class Teacher(nn.Module):
    """Turns images into what the losses compare: a list of style statistics and one of content maps."""

    def __init__(self) -> None:
        super().__init__()
        layers = timm.create_model(TEACHER, pretrained=True).get_submodule("features")
        self.layers = nn.ModuleList(list(layers.children())[: TEACHER_TAPS[-1] + 1])
        self.requires_grad_(False).bfloat16()

    def forward(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        features = normalize(images, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        features = features.to(torch.bfloat16, memory_format=torch.channels_last)
        style, content = [], []
        for index, layer in enumerate(self.layers):
            features = layer(features)
            if index not in TEACHER_TAPS:
                continue
            rows = features.permute(0, 2, 3, 1).flatten(1, 2)
            mean = rows.mean(dim=1, keepdim=True)
            centred = rows - mean
            if index == TEACHER_TAPS[-1]:  # 64 positions are too few for a 512 x 512 covariance
                std = (centred.float().square().mean(dim=1) + 1e-3).sqrt()
            else:
                covariance = (centred.mT @ centred).float() / rows.shape[1]
                variance = covariance.diagonal(dim1=1, dim2=2) + 1e-3
                std = variance.sqrt()
                # Scaled to grow with the features, not their square, like the other terms.
                style.append(covariance / variance.sum(dim=1).sqrt()[:, None, None])
            style.append(torch.cat([mean[:, 0].float(), std], dim=1))
            if index in TEACHER_TAPS[2:]:
                # Normalised, so that keeping the content does not mean keeping its style.
                content.append(centred / (std + 0.5 * std.mean(dim=1, keepdim=True))[:, None])
        return style, content


class Targets:
    """The teacher's answers for every training picture, computed once, and their typical size."""

    def __init__(self, answers: list[list[Tensor]]) -> None:
        self.terms = [torch.cat(parts) for parts in zip(*answers, strict=True)]
        self.sizes = [term[:512].flatten(1).float().norm(dim=1).mean() for term in self.terms]

    def distance(self, outputs: list[Tensor], rows: Tensor, power: int) -> Tensor:
        distances = [
            ((output - term[rows]).flatten(1).norm(dim=1) / size).pow(power).mean()
            for output, term, size in zip(outputs, self.terms, self.sizes, strict=True)
        ]
        return torch.stack(distances).mean()


def compute_targets(teacher: Teacher, images: Tensor) -> tuple[Targets, Targets]:
    styles, contents = [], []
    for chunk in images.split(8):
        style, content = teacher(chunk)
        styles.append([term.half() for term in style])
        contents.append([term.half() for term in content])
    return Targets(styles), Targets(contents)


class Optimiser:
    """Muon for the hidden layers, which it trains in far fewer steps, and AdamW for the rest."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.hidden = [weight for weight in network.parameters() if min(as_matrix(weight).shape) >= 32]
        self.matrices = [as_matrix(weight.detach()) for weight in self.hidden]  # views: Muon takes only 2-D
        rest = [weight for weight in network.parameters() if min(as_matrix(weight).shape) < 32]
        self.optimisers = (
            torch.optim.Muon(self.matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, betas=(0.9, 0.99)),
        )

    def step(self, loss: Tensor, lr: float) -> None:
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, error_if_nonfinite=True)
        for matrix, weight in zip(self.matrices, self.hidden, strict=True):
            assert weight.grad is not None
            matrix.grad = as_matrix(weight.grad)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = lr
            optimiser.step()


def as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last weight with a row for each output."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


def roughness(images: Tensor) -> Tensor:
    """Mean absolute step between neighbouring pixels; matching it stops checkerboards that VGG overlooks."""
    return torch.cat([images.diff(dim=axis).abs().mean(dim=(2, 3)) for axis in (2, 3)], dim=1)


def save(network: CompactNetwork, path: Path, steps: int) -> None:
    weights = {name: value.half().contiguous() for name, value in network.state_dict().items()}
    save_file(weights, path, metadata={"format": "1", "teacher": TEACHER, "steps": str(steps)})


def train(network: CompactNetwork, images: Tensor, options: argparse.Namespace) -> None:
    teacher = Teacher().to(memory_format=torch.channels_last)
    style_targets, content_targets = compute_targets(teacher, images)
    optimiser = Optimiser(network)
    started, history = time.monotonic(), []
    for step in range(1, options.steps + 1):
        progress = step / (options.steps + 1)
        lr = options.lr * min(progress / WARM_UP_SHARE, 1 - progress)
        content_rows, style_rows = torch.randint(len(images), (2, options.batch_size))
        contents, styles = images[content_rows], images[style_rows]
        network.grain.normal_()  # so that it learns to use any grain, wherever it falls
        with torch.autocast("cpu", torch.bfloat16):
            painted = network(contents, network.describe(styles))
        clamped = painted.clamp(0, 1)
        style, content = teacher(clamped)
        style_loss = style_targets.distance(style, style_rows, power=1)
        # Squared, so that small changes cost little: unsquared, the network settles on recolouring alone.
        content_loss = content_targets.distance(content, content_rows, power=2)
        overflow = (painted - clamped).abs().mean()
        pixel_loss = overflow + (roughness(clamped) - roughness(styles)).abs().mean()
        optimiser.step(style_loss + options.content_weight * content_loss + pixel_loss, lr)

        history.append([style_loss.item(), content_loss.item(), pixel_loss.item()])
        if step % REPORT_EVERY == 0 or step == options.steps:
            means = torch.tensor(history[-REPORT_EVERY:]).mean(dim=0).tolist()
            report = "style {:.3f}, content {:.3f}, pixel {:.3f}".format(*means)
            print(f"step {step}, {time.monotonic() - started:.0f} s: {report}", flush=True)
            save(network, options.output, step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--styles", type=Path, required=True, help="folder with art/ and medical/")
    parser.add_argument("--photos", type=Path, required=True, help="folder of photographs")
    parser.add_argument("--output", type=Path, required=True, help="the .safetensors file to write")
    parser.add_argument("--steps", type=int, default=10000)
    parser.add_argument("--pictures", type=int, default=8192)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--lr", type=float, default=1.5e-3)
    parser.add_argument("--content-weight", type=float, default=0.2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    random.seed(options.seed)
    torch.manual_seed(options.seed)
    banks = split_styles(options.styles)
    styles = [Image.open(path).convert("RGB") for path in banks["artistic"] + banks["medical"]]
    photos = [Image.open(path).convert("RGB") for path in sorted(options.photos.iterdir())]
    network = CompactNetwork()
    network.to(memory_format=torch.channels_last)
    train(network, training_images(styles, photos, options.pictures, SIDE), options)


if __name__ == "__main__":
    main()
