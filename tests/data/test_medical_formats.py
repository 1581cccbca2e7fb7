import shutil
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pydicom
import pytest
from PIL import Image
from pydicom import pixels

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.images import Geometry, load_image
from dassl_ssdg.data.listing import list_images

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"  # those that its package holds


def shown(path):
    tags = pydicom.dcmread(path)
    return load_image(path, Geometry(tags.Rows, tags.Columns, "squash")).astype(float)


def saved(tmp_path, name, **changes):
    tags = pydicom.dcmread(SAMPLES / name)
    tags.update(changes)
    tags.save_as(tmp_path / "changed.dcm")
    return tmp_path / "changed.dcm"


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_a_window_acts_on_rescaled_values_as_in_pydicom(tmp_path, function):
    path = saved(
        tmp_path, "CT_small.dcm", WindowCenter=[40, 500], WindowWidth=[400, 10], VOILUTFunction=function
    )
    tags = pydicom.dcmread(path)
    values = pixels.apply_modality_lut(tags.pixel_array, tags)
    low, high = pixels.apply_windowing(np.array([-1e4, 1e4]), tags)
    expected = 255 * (pixels.apply_windowing(values, tags) - low) / (high - low)
    assert tags.RescaleIntercept == -1024 and expected.std() > 30
    np.testing.assert_allclose(shown(path)[..., 0], expected, atol=0.51)


def test_a_table_wins_over_a_window(tmp_path):
    table = pydicom.Dataset()
    table.LUTDescriptor = [3, 500, 8]
    table.add_new("LUTData", "US", [0, 100, 255])
    path = saved(tmp_path, "MR_small.dcm", VOILUTSequence=[table])
    expected = np.array([0, 100, 255])[(pydicom.dcmread(path).pixel_array - 500).clip(0, 2)]
    np.testing.assert_array_equal(shown(path)[..., 0], expected)


def test_with_no_window_the_whole_range_shows_and_monochrome1_is_inverted(tmp_path):
    plain = shown(SAMPLES / "CT_small.dcm")
    assert (plain.min(), plain.max()) == (0, 255)
    np.testing.assert_allclose(
        shown(saved(tmp_path, "CT_small.dcm", PhotometricInterpretation="MONOCHROME1")), 255 - plain, atol=1
    )


@pytest.mark.parametrize(
    "name",
    ["MR_small_bigendian.dcm", "MR_small_implicit.dcm", "MR_small_RLE.dcm", "MR_small_jp2klossless.dcm"],
)
def test_every_encoding_of_one_picture_reads_alike(name):
    np.testing.assert_array_equal(shown(SAMPLES / name), shown(SAMPLES / "MR_small.dcm"))


@pytest.mark.parametrize(
    "name",
    ["SC_rgb_rle.dcm", "SC_rgb_rle_16bit.dcm", "SC_rgb_jpeg_dcmtk.dcm", "SC_ybr_full_422_uncompressed.dcm"],
)
def test_colour_is_rgb(name):
    np.testing.assert_allclose(shown(SAMPLES / name)[[5, 25, 45], 50], 255 * np.eye(3), atol=6)


def test_a_palette_gives_its_colours():
    tags = pydicom.dcmread(SAMPLES / "examples_palette.dcm")
    expected = pixels.apply_color_lut(tags.pixel_array, tags) / 257
    np.testing.assert_allclose(shown(SAMPLES / "examples_palette.dcm"), expected, atol=0.51)


@pytest.mark.parametrize(
    ("name", "message"),
    [("rtdose.dcm", "15 frames"), ("rtplan.dcm", "no picture"), ("MR_truncated.dcm", "Cannot read")],
)
def test_what_is_not_one_whole_frame_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_image(SAMPLES / name, Geometry(16, 16, "squash"))


def test_a_scanners_file_is_found_without_an_extension(tmp_path):
    for name in ("IM0001", "1.2.840.5", "DICOMDIR"):
        shutil.copy(SAMPLES / "MR_small.dcm", tmp_path / name)
    (tmp_path / "README").write_text("text")
    assert [path.name for path in list_images(tmp_path)] == ["1.2.840.5", "IM0001"]
    np.testing.assert_array_equal(shown(tmp_path / "IM0001"), shown(SAMPLES / "MR_small.dcm"))


def test_heic_is_read_upright(tmp_path):
    picture = np.kron(np.eye(3, dtype=np.uint8)[None] * 255, np.ones((32, 32, 1), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(Image.fromarray(picture)).save(
        tmp_path / "a.HEIC", quality=95, exif=exif.tobytes()
    )
    found = load_image(list_images(tmp_path)[0], Geometry(96, 32, "squash"))
    np.testing.assert_allclose(found[16::32, 16], np.rot90(picture, -1)[16::32, 16], atol=8)


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("pydicom", "a.dcm", "dicom"), ("pillow_heif", "a.heic", "heic")]
)
def test_a_missing_library_says_what_to_install(monkeypatch, tmp_path, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"dassl_ssdg\[{extra}\]"):
        load_image(tmp_path / name, Geometry(16, 16, "squash"))
