import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
import torch
from PIL import Image
from toy import contents, write_image

from dassl_ssdg import load_run
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data import store
from dassl_ssdg.data.cache import cache_folder
from dassl_ssdg.data.catalog import Catalog
from dassl_ssdg.data.images import Geometry, decode_image, least_bit_depth, load_image
from dassl_ssdg.data.listing import list_images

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
    return store.open_images(Catalog(folder), names, GEOMETRY, **options).take(torch.arange(len(names)))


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


def test_files_that_were_only_touched_take_no_more_room(tmp_path, names):
    def room():
        return sum(each.stat().st_size for each in cache_folder().rglob("*.rows"))

    stored(tmp_path, names)
    before = room()
    for name in names:
        os.utime(tmp_path / name, (1, 1))
    write_image(tmp_path / "3.png", 99)
    assert torch.equal(stored(tmp_path, names), decoded(tmp_path, names))
    assert room() - before == 16 * 16 * 3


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
        store.open_images(Catalog(tmp_path), names, GEOMETRY, budget_gb=budget)


def write_tiff(path, levels, bits=16, photometric=1):
    """Pillow writes no 12-bit, white-is-zero or 16-bit colour file."""
    if bits == 12:
        pixels = np.packbits(
            np.unpackbits(levels.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]
        ).tobytes()
    else:
        pixels = levels.astype("<u2").tobytes()
    tags = {
        256: 16,
        257: 16,
        258: bits,
        259: 1,
        262: photometric,
        273: 8,
        277: levels.size // 256,
        279: len(pixels),
    }
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(pixels)) + pixels + directory)


def write_colour_png(path, levels):
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 16, 16, 16, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b""))


GREY = np.arange(256).reshape(16, 16)
COLOUR = np.stack([GREY, GREY.T, 255 - GREY], 2)


@pytest.mark.parametrize(
    ("write", "depth", "expected"),
    [
        (lambda path: write_tiff(path, GREY * 4095 // 255, bits=12), 16, GREY[..., None]),
        (lambda path: write_tiff(path, GREY * 257, photometric=0), 16, 255 - GREY[..., None]),
        (lambda path: write_tiff(path, GREY * 1023 // 255, photometric=0), 10, 255 - GREY[..., None]),
        (lambda path: write_tiff(path, COLOUR * 1023 // 255, photometric=2), 10, COLOUR),
        (lambda path: write_colour_png(path, COLOUR * 4095 // 255), 12, COLOUR),
    ],
    ids=["12-bit", "white is zero", "10-bit, white is zero", "10-bit colour TIFF", "12-bit colour PNG"],
)
def test_deep_files_keep_every_grey_level(tmp_path, write, depth, expected):
    write(tmp_path / "deep")
    assert least_bit_depth(Catalog(tmp_path).peaks(["deep"])) == depth
    assert (load_image(tmp_path / "deep", Geometry(16, 16, "squash", depth)) == expected).all()


def test_a_model_records_the_depth_of_its_sources(toy, tmp_path):
    for number in range(40):
        path = tmp_path / f"data/{'ab'[number % 2]}/{'xy'[number // 2 % 2]}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        # Most images are dark, so that one depth for each image would be wrong.
        levels = np.random.default_rng(number).integers(1024 if number < 4 else 200, size=(16, 16))
        Image.fromarray(levels.astype(np.uint16)).save(path)
    settings = {"NAME": "folder", "ROOT": tmp_path / "data", "TARGET_DOMAINS": "b"}
    result = toy.train(tmp_path / "run", settings={"DATASET": settings})
    run, own = load_run(tmp_path / "run"), pandas.read_csv(tmp_path / "run/predictions.csv")
    assert run.model.bit_depth == 10 and any("10-bit" in note for note in result["notes"])
    assert list(run.predict(tmp_path / "data/b").confidence) == pytest.approx(list(own.confidence), abs=1e-5)
    Image.fromarray(np.full((8, 8), 4000, np.uint16)).save(tmp_path / "data/b/x/bright.png")
    with pytest.raises(InputError, match=r"bright\.png: it has values up to 4,000.*BIT_DEPTH 12"):
        run.predict(tmp_path / "data/b")


def test_a_mistyped_exif_tag_does_not_stop_the_rotation(tmp_path):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack(
        "<HHI4s", 0x011A, 2, 3, b"72"
    )  # text for a ratio
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.fromarray(np.rot90(GREY).astype(np.uint8)).save(tmp_path / "turned.jpg", exif=exif, quality=100)
    assert abs(load_image(tmp_path / "turned.jpg", GEOMETRY)[..., 0] - GREY).max() <= 3
