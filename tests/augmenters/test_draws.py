import pytest
import torch

from dassl_ssdg.augmenters.base import draw_partners
from dassl_ssdg.augmenters.mixstyle import MixStyle, mix_statistics
from dassl_ssdg.augmenters.restyle import Restyle
from dassl_ssdg.augmenters.style.fourier import FourierMixing
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY


@pytest.mark.parametrize("entry", list(AUGMENTER_REGISTRY), ids=lambda entry: entry.name)
def test_every_image_gets_a_draw_of_its_own_and_the_input_is_untouched(entry):
    augmenter = entry.build({}, {"style_engine": FourierMixing(), "image_size": (24, 32)})
    images = torch.rand(2, 3, 24, 32).repeat_interleave(30, 0)
    before, domains = images.clone(), torch.arange(2).repeat_interleave(30)
    state = torch.get_rng_state()
    changed = augmenter(images, domains)
    assert torch.equal(images, before) and torch.equal(state, torch.get_rng_state())
    assert changed.shape == images.shape and changed.min() >= 0 and changed.max() <= 1 + 1e-6
    assert len(changed[:30].unique(dim=0)) > 1


@pytest.mark.parametrize("seed", range(10))
def test_partners_are_all_the_images_of_other_domains(seed):
    random = torch.Generator().manual_seed(seed)
    domains = torch.randint(1 + seed % 3, (7,), generator=random)
    partners = torch.stack([draw_partners(domains, random) for _ in range(200)])
    task_slices = domains if len(domains.unique()) > 1 else torch.arange(7)
    for image in range(7):
        assert set(partners[:, image].tolist()) == {
            other for other in range(7) if task_slices[other] != task_slices[image]
        }


def test_restyle_takes_the_other_domains_style_and_encodes_each_image_once():
    encoded = []

    class Counting(FourierMixing):
        def encode(self, images):
            encoded.append(len(images))
            return super().encode(images)

    images = torch.tensor([0.2, 0.2, 0.8, 0.8])[:, None, None, None].expand(4, 3, 16, 16)
    painted = Restyle(Counting(), (16, 16), probability=1, strength=1)(images, torch.tensor([0, 0, 1, 1]))
    torch.testing.assert_close(painted, images.flip(0))
    assert encoded == [4]


def test_mixstyle_agrees_with_a_loop():
    features = torch.randn(3, 2, 4, 5, requires_grad=True)
    partners, shares = torch.tensor([2, 0, 1]), torch.tensor([0.1, 0.5, 0.9])
    mixed = mix_statistics(features, partners, shares)
    for image, (partner, share) in enumerate(zip(partners, shares)):
        for channel in range(2):
            own, other = features[image, channel], features[partner, channel]
            sigma, other_sigma = ((plane.var() + 1e-6).sqrt().item() for plane in (own, other))
            expected = (own - own.mean().item()) / sigma * (share * sigma + (1 - share) * other_sigma)
            expected = expected + share * own.mean().item() + (1 - share) * other.mean().item()
            torch.testing.assert_close(mixed[image, channel], expected)
            found, wanted = (
                torch.autograd.grad(each.square().sum(), features, retain_graph=True)
                for each in (mixed[image, channel], expected)
            )
            torch.testing.assert_close(found, wanted)


def test_mixstyle_refuses_a_stage_that_is_not_there():
    with pytest.raises(InputError, match="the backbone has 2"):
        MixStyle(stage_count=2)
