import hashlib

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open

from dassl_ssdg.augmenters.style import BUNDLED_BANKS, banks, load_bank
from dassl_ssdg.augmenters.style.compact import WEIGHTS_FILE, CompactAdaIN
from dassl_ssdg.augmenters.style.fourier import FourierMixing
from dassl_ssdg.core.errors import InputError

SIZE = (24, 32)
ENGINES = [CompactAdaIN, FourierMixing]


@pytest.fixture
def metadata():
    with safe_open(banks.BANKS_FILE, "pt") as file:
        return file.metadata()


def write_images(folder, count):
    pixels = np.random.default_rng(0).integers(256, size=(count, *SIZE, 3), dtype=np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(folder / f"{number}.png")
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255


def paint(engine, bank):
    styles = load_bank(bank, engine, SIZE)
    grey = torch.rand(1, 1, *SIZE, generator=torch.Generator().manual_seed(0)).expand(len(styles), 3, *SIZE)
    return engine.render(engine.encode(grey), styles, torch.ones(len(styles)), SIZE)


def test_banks_were_built_with_the_bundled_weights(metadata):
    assert metadata["format"] == "1"
    assert metadata["weights_sha256"] == hashlib.sha256(WEIGHTS_FILE.read_bytes()).hexdigest()


def test_every_style_has_one_source_and_one_bank(metadata):
    sources = [metadata[f"{bank}.sources"].split() for bank in BUNDLED_BANKS]
    counts = [len(load_bank(bank, CompactAdaIN(), SIZE)) for bank in BUNDLED_BANKS]
    assert counts == [len(names) for names in sources] == [103, 35, 33]
    assert len(set().union(*sources)) == sum(counts)


@pytest.mark.parametrize("kind", ENGINES)
def test_medical_styles_are_grey_and_artistic_ones_are_not(kind):
    medical, artistic = (paint(kind(), bank).std(dim=1).mean() for bank in ("medical", "artistic"))
    assert medical < 0.01 and artistic > 0.04


def test_other_engines_get_each_style_s_own_colours():
    compact, fourier = (paint(kind(), "held_out").mean(dim=(2, 3)) for kind in ENGINES)
    torch.testing.assert_close(fourier, compact, atol=0.06, rtol=0)


def test_a_bank_is_described_at_the_nearest_size():
    small, nearly_small, large = (
        load_bank("medical", CompactAdaIN(), (side, side)) for side in (64, 72, 224)
    )
    assert torch.equal(small, nearly_small) and not torch.equal(small, large)


@pytest.mark.parametrize("kind", ENGINES)
def test_loading_neither_reads_nor_moves_the_global_generator(kind):
    loaded = []
    for seed in (1, 2):
        state = torch.manual_seed(seed).get_state()
        loaded.append(load_bank("held_out", kind(), SIZE))
        assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(*loaded)


@pytest.mark.parametrize("kind", ENGINES)
def test_a_folder_gives_the_style_of_each_image(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(banks, "IMAGES_PER_CHUNK", 2)
    engine, images = kind(), write_images(tmp_path, 5)
    expected = engine.describe(engine.encode(images))
    torch.testing.assert_close(load_bank(str(tmp_path), engine, SIZE), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["", "artistik"])
def test_an_unknown_bank_lists_the_bundled_ones(name):
    with pytest.raises(InputError, match=r"neither a folder nor a bundled bank \(artistic, medical"):
        load_bank(name, FourierMixing(), SIZE)


def test_a_folder_without_images_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("styles to come")
    with pytest.raises(InputError, match="holds no images"):
        load_bank(str(tmp_path), FourierMixing(), SIZE)


def test_a_broken_image_is_named(tmp_path):
    write_images(tmp_path, 2)
    (tmp_path / "broken.jpg").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        load_bank(str(tmp_path), FourierMixing(), SIZE)


def test_an_unreadable_folder_is_refused(tmp_path, monkeypatch):
    def refuse(folder):  # chmod would not stop a test that runs as root
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("os.scandir", refuse)
    with pytest.raises(InputError, match="cannot be read: Permission denied"):
        load_bank(str(tmp_path), FourierMixing(), SIZE)


def test_the_limit_on_a_folder_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(banks, "MAX_FOLDER_IMAGES", 2)
    write_images(tmp_path, 2)
    assert len(load_bank(str(tmp_path), FourierMixing(), SIZE)) == 2
    write_images(tmp_path, 3)
    with pytest.raises(InputError, match=r"holds 3 images.*at most 2"):
        load_bank(str(tmp_path), FourierMixing(), SIZE)
