from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from toy import contents, write_image

from dassl_ssdg.data import store
from dassl_ssdg.data.images import Geometry, decode_image, list_images, load_image
from dassl_ssdg.errors import InputError

GEOMETRY = Geometry(16, 16, "squash")


@pytest.mark.parametrize(
    ("image", "name", "colour"),
    [
        (Image.fromarray(np.full((8, 8), 128 * 257, np.uint16)), "deep.png", (128, 128, 128)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "clear.png", (255, 255, 255)),
        (Image.new("L", (8, 8), 9), "grey.png", (9, 9, 9)),
        (Image.new("RGB", (8, 8), (255, 0, 0)).convert("P"), "palette.gif", (255, 0, 0)),
        (Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "print.tif", (0, 255, 255)),
    ],
)
def test_an_image_is_read_as_a_viewer_shows_it(image, name, colour, tmp_path):
    image.save(tmp_path / name)
    assert (load_image(tmp_path / name, GEOMETRY) == colour).all()


def test_exif_rotation_is_applied(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.png", exif=exif)
    assert (load_image(tmp_path / "turned.png", GEOMETRY) == pixels).all()


def test_every_image_is_listed_and_litter_is_not(tmp_path):
    for name in ["a.JPG", "b/c.Png", "._a.JPG", ".trash/d.png"]:
        write_image(tmp_path / name, 0)
    assert [path.name for path in list_images(tmp_path)] == ["a.JPG", "c.Png"]


@pytest.fixture
def names(tmp_path):
    for number in range(12):
        write_image(tmp_path / f"{number}.png", number)
    return [f"{number}.png" for number in range(12)]


def stored(folder, names, **options):
    return store.open_images(folder, names, GEOMETRY, **options).take(torch.arange(len(names)))


def decoded(folder, names):
    return (
        torch.tensor(np.stack([load_image(folder / name, GEOMETRY) for name in names])).permute(0, 3, 1, 2)
        / 255
    )


def test_the_store_decodes_once_notices_changes_and_writes_nothing_beside_the_data(
    tmp_path, names, monkeypatch
):
    before = contents(tmp_path)
    assert torch.equal(stored(tmp_path, names), decoded(tmp_path, names))
    assert contents(tmp_path) == before
    write_image(tmp_path / "3.png", 99)
    loaded = []
    monkeypatch.setattr(
        store, "decode_image", lambda path, geometry: loaded.append(path) or decode_image(path, geometry)
    )
    assert torch.equal(stored(tmp_path, names[::-1]), decoded(tmp_path, names[::-1]))
    assert loaded == [tmp_path / "3.png"]


def test_runs_may_fill_one_store_at_once(tmp_path, names):
    subsets = [names[start::step] for start in range(3) for step in (1, 2, 3)]
    with ThreadPoolExecutor(len(subsets)) as threads:
        found = list(threads.map(lambda subset: stored(tmp_path, subset), subsets))
    assert all(torch.equal(pixels, decoded(tmp_path, subset)) for pixels, subset in zip(found, subsets))


def test_past_its_budget_the_store_decodes_on_the_fly(tmp_path, names):
    assert torch.equal(stored(tmp_path, names, budget_gb=0), decoded(tmp_path, names))


@pytest.mark.parametrize("budget", [0, 1])
def test_a_truncated_image_is_named_on_opening(tmp_path, names, budget):
    (tmp_path / "5.png").write_bytes((tmp_path / "5.png").read_bytes()[:400])
    with pytest.raises(InputError, match=r"5\.png"):
        store.open_images(tmp_path, names, GEOMETRY, budget_gb=budget)
