"""MultiStyle-SSDG's simulated shifts. They depend on the test images alone, so all methods meet the same."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.augmenters.color import ColorJitter
from dassl_ssdg.augmenters.corruptions import Cutout, GaussianBlur
from dassl_ssdg.augmenters.restyle import Restyle
from dassl_ssdg.augmenters.style.compact import CompactAdaIN
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.store import Images

BATCH_SIZE = 64  # fixed, because the draws follow the batches
BORDER_SHARE = 8


def shifted_batches(images: Images, shift: str) -> Iterator[Tensor]:
    """The images under the shift `style` or `corruption`."""
    size = (images.geometry.height, images.geometry.width)
    chain: list[Augmenter]
    if shift == "style":
        chain = [Restyle(CompactAdaIN(), size, probability=1, strength=0.5, source="held_out")]
    else:
        chain = [GaussianBlur(1, sigma=min(size) / 112), ColorJitter(0.4, 0, 0), Cutout(min(size) // 4)]
    for place, augmenter in enumerate(chain):
        augmenter.to(images.device).random.manual_seed(derive_seed(shift, place))
    for batch in images.batches(BATCH_SIZE):
        for augmenter in chain:
            batch = augmenter(batch, torch.zeros(len(batch), dtype=torch.long))
        yield batch


def odd_backgrounds(images: Images, training: Sequence[Images]) -> Tensor:
    """The positions of the third of `images` whose border colour is farthest from the training set's."""
    usual = torch.cat([border_colours(each) for each in training if len(each)]).mean(0)
    distances = (border_colours(images) - usual).norm(dim=1)
    return distances.argsort(descending=True, stable=True)[: -(-len(images) // 3)]


def border_colours(images: Images) -> Tensor:
    """`[N, 3]`, the mean colour of each image's outer eighth."""
    height, width = images.geometry.height, images.geometry.width
    frame = torch.ones(height, width, dtype=torch.bool, device=images.device)
    frame[
        height // BORDER_SHARE : -(height // BORDER_SHARE), width // BORDER_SHARE : -(width // BORDER_SHARE)
    ] = False
    return torch.cat([batch[:, :, frame].mean(2) for batch in images.batches(BATCH_SIZE)]).cpu()
