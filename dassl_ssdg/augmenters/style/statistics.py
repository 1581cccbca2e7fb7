"""Per-image statistics of feature maps and colours, in float32 whatever the autocast mode."""

import torch
from torch import Tensor

FEATURE_VARIANCE_FLOOR = 1e-5

# Orthonormal rows: brightness, red against blue, green against magenta. With brightness first, a triangular
# recolouring gives the new brightness from the old brightness alone, which is what keeps shapes readable.
OPPONENT_AXES = (
    (3**-0.5, 3**-0.5, 3**-0.5),
    (2**-0.5, 0.0, -(2**-0.5)),
    (-(6**-0.5), 2 * 6**-0.5, -(6**-0.5)),
)


def channel_moments(features: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation, each [B, C], of features [B, C, H, W], as AdaIN defines them."""
    features = features.float()
    positions = features.shape[2] * features.shape[3]
    # Two plain sums are several times faster than torch.var_mean on channels-last CPU tensors.
    mean = features.mean(dim=(2, 3))
    variance = (features - mean[:, :, None, None]).square().sum(dim=(2, 3)) / max(positions - 1, 1)
    return mean, (variance + FEATURE_VARIANCE_FLOOR).sqrt()


def scale_and_shift(features: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """features * scale + shift, with one scale and shift [B, C] for each image and channel."""
    scale, shift = (values.to(features.dtype)[:, :, None, None] for values in (scale, shift))
    return (features * scale).add_(shift)


def adain(features: Tensor, style_mean: Tensor, style_std: Tensor, strength: Tensor | float = 1.0) -> Tensor:
    """Move each channel's mean and deviation towards the style's, by `strength` (a number, or [B, 1])."""
    mean, std = channel_moments(features)
    ratio = style_std / std
    return scale_and_shift(features, 1 + strength * (ratio - 1), strength * (style_mean - ratio * mean))


def colour_moments(pixels: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    """Mean [B, 3, 1] and Cholesky factor [B, 3, 3] of the covariance of pixels [B, 3, N].

    `floor` is a standard deviation added on every axis, so that grey and blank images have a factor too.
    """
    mean = pixels.mean(dim=2, keepdim=True)
    centred = pixels - mean
    covariance = centred @ centred.mT / pixels.shape[2] + floor**2 * torch.eye(3, device=pixels.device)
    # Unlike cholesky, cholesky_ex does not wait for the GPU to check its result.
    return mean, torch.linalg.cholesky_ex(covariance).L


def whiten(pixels: Tensor, floor: float) -> Tensor:
    """Pixels [B, 3, N] with zero mean and, on the axes that vary well above `floor`, unit covariance."""
    mean, factor = colour_moments(pixels, floor)
    inverse = torch.linalg.solve_triangular(factor, torch.eye(3, device=pixels.device), upper=False)
    return inverse @ (pixels - mean)
