import http.client
import io
import urllib.error
import urllib.request

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from dassl_ssdg.augmenters.style import compact, vgg
from dassl_ssdg.augmenters.style.compact import CompactAdaIN
from dassl_ssdg.augmenters.style.fourier import FourierMixing
from dassl_ssdg.augmenters.style.vgg import VggAdaIN
from dassl_ssdg.core.errors import InputError

ENCODER_PLAN = [64, 64, "pool", 128, 128, "pool", *[256] * 4, "pool", *[512] * 4, "pool", *[512] * 4]
DECODER_PLAN = [256, "up", 256, 256, 256, 128, "up", 128, 64, "up", 64, 3]


def plain_layers(channels, plan):
    for step in plan:
        if step == "pool":
            yield nn.MaxPool2d(2, ceil_mode=True)
        elif step == "up":
            yield nn.Upsample(scale_factor=2)
        else:
            convolution = nn.Conv2d(channels, step, 3)
            nn.init.kaiming_uniform_(convolution.weight)  # or the input fades away, and any network agrees
            yield from (nn.ReflectionPad2d(1), convolution, nn.ReLU())
            channels = step


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The published networks, laid out plainly with random weights, and a folder with their files."""
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Conv2d(3, 3, 1), *plain_layers(3, ENCODER_PLAN)).requires_grad_(False)
    decoder = nn.Sequential(*plain_layers(512, DECODER_PLAN))[:-1].requires_grad_(False)
    assert [sum(p.numel() for p in net.parameters()) for net in (encoder, decoder)] == [20_024_396, 3_505_219]
    decoder[-1].weight.mul_(0.2)  # keeps most of the output inside [0, 1], where it is not clamped
    decoder[-1].bias.fill_(0.5)
    folder = tmp_path_factory.mktemp("weights")
    torch.save(encoder.state_dict(), folder / "vgg_normalised.pth")
    torch.save(decoder.state_dict(), folder / "decoder.pth")
    return encoder[:31], decoder, folder


@pytest.fixture(scope="module")
def vgg_engine(published):
    return VggAdaIN(weights_dir=str(published[2]))


@pytest.fixture(params=["adain", "adain_vgg", "fourier"])
def engine(request, vgg_engine):
    return {"adain": CompactAdaIN(), "adain_vgg": vgg_engine, "fourier": FourierMixing()}[request.param]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(url, timeout):
        raise urllib.error.URLError("no route")

    monkeypatch.setattr(urllib.request, "urlopen", refuse)


def pictures(count, size, seed=0, cells=4):
    coarse = torch.rand(count, 3, cells, cells, generator=torch.Generator().manual_seed(seed))
    return 0.25 + 0.5 * functional.interpolate(coarse, size, mode="bilinear")


def restyle(engine, contents, styles, strength=1.0):
    strength = torch.as_tensor(strength).expand(len(contents))
    described = engine.describe(engine.encode(styles))
    return engine.render(engine.encode(contents), described, strength, tuple(contents.shape[2:]))


@pytest.mark.parametrize("size", [(16, 16), (17, 35)])
def test_output_is_a_float32_image_whatever_the_layout_and_precision(engine, size):
    contents, styles = pictures(2, size), pictures(2, size, seed=1)
    plain = restyle(engine, contents, styles)
    with torch.autocast("cpu", torch.bfloat16):
        reduced = restyle(engine, contents.contiguous(memory_format=torch.channels_last), styles)
        assert engine.describe(engine.encode(styles)).dtype == torch.float32
    for output in (plain, reduced):
        assert output.shape == contents.shape and output.dtype == torch.float32
        assert output.min() >= 0 and output.max() <= 1 and not output.requires_grad
    assert (plain - reduced).abs().mean() < 0.01


def test_images_do_not_depend_on_their_batch_or_chunk(engine, monkeypatch):
    contents, styles, strength = pictures(3, (16, 16)), pictures(3, (16, 16), 1), torch.tensor([0.2, 1, 0.6])
    together = restyle(engine, contents, styles, strength)
    for module in (compact, vgg):
        monkeypatch.setattr(module, "CHUNK_PIXELS", 1)
    reversed_order = restyle(engine, contents.flip(0), styles.flip(0), strength.flip(0))
    torch.testing.assert_close(reversed_order.flip(0), together, atol=1e-3, rtol=0)


def test_blank_and_grey_images_give_finite_output(engine):
    grey = pictures(1, (16, 16))[:, :1].expand(1, 3, 16, 16)
    images = torch.cat([torch.zeros_like(grey), torch.ones_like(grey), grey, (grey > 0.5).float()])
    assert restyle(engine, images.repeat(4, 1, 1, 1), images.repeat_interleave(4, dim=0)).isfinite().all()


def test_engines_are_hidden_from_optimisers_and_checkpoints(engine):
    assert not list(engine.parameters()) and not engine.state_dict()


@pytest.mark.parametrize("kind", [CompactAdaIN, FourierMixing])
def test_strength_zero_gives_back_the_content(kind):
    contents = pictures(2, (21, 16))
    torch.testing.assert_close(restyle(kind(), contents, pictures(2, (21, 16), 1), 0.0), contents)


def test_fourier_follows_the_formula():
    contents, styles = torch.rand(2, 2, 3, 16, 19, generator=torch.Generator().manual_seed(0))
    strengths = [0.3, 1.0]
    output = restyle(FourierMixing(), contents, styles, strengths)
    for image, strength in enumerate(strengths):
        for channel in range(3):
            own, other = (np.fft.fft2(batch[image, channel].numpy()) for batch in (contents, styles))
            spectrum = ((1 - strength) * abs(own) + strength * abs(other)) * np.exp(1j * np.angle(own))
            np.testing.assert_allclose(
                output[image, channel], np.fft.ifft2(spectrum).real.clip(0, 1), atol=1e-5
            )


def test_compact_adain_takes_the_colours_and_keeps_the_layout():
    contents = pictures(4, (64, 64))
    styles = pictures(4, (64, 64), seed=1) * torch.tensor([1.0, 0.7, 0.5])[:, None, None]
    for output, content, style in zip(
        restyle(CompactAdaIN(), contents, styles), contents, styles, strict=True
    ):
        torch.testing.assert_close(output.mean(dim=(1, 2)), style.mean(dim=(1, 2)), atol=1e-3, rtol=0)
        torch.testing.assert_close(output.flatten(1).cov(), style.flatten(1).cov(), atol=1e-4, rtol=0)
        assert torch.stack([output.mean(dim=0), content.mean(dim=0)]).flatten(1).corrcoef()[0, 1] > 0.7


def test_compact_adain_takes_texture_from_styles_with_the_same_pixels():
    waves = 0.5 + 0.2 * torch.sin(torch.arange(64.0)).expand(1, 3, 64, 64)
    style = waves + 0.5 * (pictures(1, (64, 64), seed=1, cells=16) - 0.5)
    output = restyle(CompactAdaIN(), pictures(1, (64, 64)).repeat(2, 1, 1, 1), torch.cat([style, style.mT]))
    across, down = (output.diff(dim=axis).abs().mean(dim=(1, 2, 3)) for axis in (3, 2))
    assert across[0] > 1.3 * down[0] and down[1] > 1.3 * across[1]


def test_compact_weights_stay_under_five_megabytes():
    assert compact.WEIGHTS_FILE.stat().st_size < 5_000_000


@pytest.mark.parametrize("size", [(16, 16), (32, 32), (19, 42)])
def test_vgg_adain_matches_the_plain_network(published, vgg_engine, size):
    encoder, decoder, _ = published
    contents, styles, strength = pictures(2, size), pictures(2, size, 1, cells=9), torch.tensor([0.5, 1.0])
    content, style = encoder(contents), encoder(styles)
    (own_variance, own_mean), (variance, mean) = (
        torch.var_mean(features, dim=(2, 3), keepdim=True) for features in (content, style)
    )
    target = (content - own_mean) / (own_variance + 1e-5).sqrt() * (variance + 1e-5).sqrt() + mean
    expected = decoder(content.lerp(target, strength[:, None, None, None]))[:, :, : size[0], : size[1]]
    assert ((expected > 0) & (expected < 1)).float().mean() > 0.5
    torch.testing.assert_close(vgg_engine.encode(contents), content, atol=1e-4, rtol=0)
    output = restyle(vgg_engine, contents, styles, strength)
    torch.testing.assert_close(output, expected.clamp(0, 1), atol=1e-4, rtol=0)


def test_missing_weights_are_fetched_once_into_the_cache(published, tmp_path, monkeypatch):
    fetched = []

    def serve(url, timeout):
        fetched.append(url)
        return io.BytesIO((published[2] / url.rpartition("/")[2]).read_bytes())

    monkeypatch.setattr(urllib.request, "urlopen", serve)
    monkeypatch.setattr(vgg, "cache_folder", lambda: tmp_path)
    VggAdaIN()
    VggAdaIN()
    names = ["decoder.pth", "vgg_normalised.pth"]
    release = "https://github.com/naoto0804/pytorch-AdaIN/releases/download/v0.0.0"
    assert fetched == [f"{release}/{name}" for name in names]
    assert sorted(path.name for path in (tmp_path / "adain_vgg").iterdir()) == names


def test_a_failed_download_says_where_to_put_the_files(tmp_path):
    with pytest.raises(InputError, match=r"no route.*vgg_normalised\.pth and decoder\.pth") as refusal:
        VggAdaIN(weights_dir=str(tmp_path))
    assert str(tmp_path) in str(refusal.value)


def test_a_download_cut_short_leaves_nothing_behind(tmp_path, monkeypatch):
    class CutShort(io.BytesIO):
        def read(self):
            raise http.client.IncompleteRead(b"half")

    monkeypatch.setattr(urllib.request, "urlopen", lambda url, timeout: CutShort())
    with pytest.raises(InputError, match="could not fetch"):
        VggAdaIN(weights_dir=str(tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda tensors: {**tensors, "28.bias": torch.zeros(4)}, r"'28.bias' has shape \(4,\), not \(3,\)"),
        (lambda tensors: {**tensors, "30.bias": torch.zeros(3)}, "'30.bias' is unexpected"),
        (lambda tensors: {"state_dict": tensors}, "'1.weight' is missing"),
        (lambda tensors: [1, 2], "holds a list"),
    ],
)
def test_wrong_weights_are_refused_by_file_and_tensor(published, tmp_path, spoil, message):
    torch.save(spoil(published[1].state_dict()), tmp_path / "decoder.pth")
    with pytest.raises(InputError, match=rf"decoder\.pth.*{message}"):
        VggAdaIN(weights_dir=str(tmp_path))


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"PK\x03\x04 cut short"])
def test_an_unreadable_weights_file_is_refused(tmp_path, content):
    (tmp_path / "decoder.pth").write_bytes(content)
    with pytest.raises(InputError, match=r"decoder\.pth is not a readable"):
        VggAdaIN(weights_dir=str(tmp_path))
