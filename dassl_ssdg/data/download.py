"""Fetching a benchmark. It appears under the root whole and checked, or not at all."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.options import match
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.core.seeding import short_digest
from dassl_ssdg.data.records import Dataset

TIME_OUT_SECONDS = 60
DRIVE = "https://drive.google.com/uc?id="
COUNT_TOLERANCE = 0.02  # copies of a benchmark differ by a few broken images


@dataclass(frozen=True)
class Archive:
    """A zip file that holds `folder`, with the sizes that the dataset's authors published."""

    dataset: str
    drive_id: str
    folder: str
    classes: int
    images: int


ARCHIVES = {
    "pacs": Archive("PACS", "1m4X4fROCCXMO0lRLrr6Zz9Vb3974NWhE", "pacs", 7, 9991),
    "office_home": Archive("OfficeHome", "1gkbf_KaxoBws-GWT3XIPZ7BnkqbAxIFa", "office_home_dg", 65, 15588),
    "vlcs": Archive("VLCS", "1r0WL5DDqKfSPp9E3tRENwHaXNs1olLZd", "VLCS", 5, 10729),
    "digits_dg": Archive("DigitsDG", "15V7EsHfCcfbKgsDmzQKj_DfXt_XYp_P7", "digits_dg", 10, 24000),
}
# StyleMatch's draws of the labelled images, by the benchmark that they belong to.
SPLITS = {"pacs": "1PSliZDI9D-_Wrr3tfRzGVtN2cpM1892p", "office_home": "1hASLWAfkf4qj-WXU5cx9uw9rQDsDvSyO"}
BY_HAND = {
    "mini_domainnet": (
        "Unpack the cleaned clipart, painting, real and sketch images from http://ai.bu.edu/M3SDA/ and the "
        f"lists from {DRIVE}15rrLDCrzyi6ZY-1vJar3u7plgLe4COL7 into {{root}}/domainnet"
    ),
    "isic2019": "Accept the terms at challenge.isic-archive.com/data and unpack it into {root}/isic2019",
}


def fetch_dataset(name: str, root: Path, source: str = "") -> str:
    """`source` is another address of the archive, or a downloaded file. Returns what it found."""
    names = [*ARCHIVES, *(f"{each}_splits" for each in SPLITS), *BY_HAND]
    known = match(name, names)
    if known is None:
        raise InputError(f"Unknown dataset '{name}'. {suggest(name, names)}")
    if known in BY_HAND:
        raise InputError(
            f"{known} must be fetched by hand. {BY_HAND[known].format(root=root)}; see datasets/README.md."
        )
    if known not in ARCHIVES:
        return _fetch_splits(known.removesuffix("_splits"), root, source)
    archive = ARCHIVES[known]
    home = root / archive.folder
    offer = f"\n`dassl-ssdg data get {known}_splits` adds the published label splits." * (known in SPLITS)
    if home.exists():
        return f"{home} is already there: {_check(archive, root)}{offer}"
    with _unpacked(source, archive.drive_id, root, home) as files:
        counts = _check(archive, files)
        (files / archive.folder).rename(home)
    return f"Unpacked {home}: {counts}{offer}"


def _fetch_splits(name: str, root: Path, source: str) -> str:
    home = root / ARCHIVES[name].folder / "splits_ssdg"
    if not home.parent.is_dir():
        raise InputError(f"There is no folder {home.parent}. Run `dassl-ssdg data get {name}` first.")
    with _unpacked(source, SPLITS[name], root, home) as files:
        found = [path for path in files.rglob("*_nlab*_seed*.json") if not path.name.startswith(".")]
        if not found:
            raise InputError("it holds no file named like photo_nlab210_seed1.json.")
        new = [path for path in found if not (home / path.name).exists()]
        home.mkdir(exist_ok=True)
        for path in new:
            path.rename(home / path.name)
    return f"Added {len(new)} split files to {home}, and left {len(found) - len(new)} that were there."


@contextmanager
def _unpacked(source: str, drive_id: str, root: Path, home: Path) -> Iterator[Path]:
    """A scratch folder with the archive's files."""
    source = source or DRIVE + drive_id
    try:
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=root) as name:
            scratch = Path(name)
            _unpack(_download(source, root, scratch) if "://" in source else Path(source), scratch / "files")
            yield scratch / "files"
    except (OSError, zipfile.BadZipFile, InputError) as error:
        raise InputError(
            f"Could not get {source}: {error}\nA download that was cut goes on with the same command. Or "
            f"download {DRIVE}{drive_id} in a browser. Then pass the file as --from, or unpack it so that "
            f"{home} exists."
        ) from error


def _download(address: str, root: Path, scratch: Path) -> Path:
    """Until it is whole, the file waits under `root`, by a name that the next attempt finds."""
    import gdown

    path = root / f".download-{short_digest(address)}.zip"
    try:
        gdown.download(address, str(path), use_cookies=False, resume=True, timeout=TIME_OUT_SECONDS)
    except gdown.exceptions.DownloadError as error:
        raise InputError(str(error)) from error
    return path.rename(scratch / "archive.zip")


def _unpack(path: Path, folder: Path) -> None:
    """zipfile keeps every member inside `folder`, makes no links and checks each member's checksum."""
    folder.mkdir()
    with zipfile.ZipFile(path) as archive:
        needed = sum(member.file_size for member in archive.infolist())
        if needed > shutil.disk_usage(folder).free:
            raise InputError(f"it unpacks to {needed / 1e9:.1f} GB, more than the disk has free.")
        try:
            archive.extractall(folder)
        except Exception as error:  # each compression method raises its own kinds
            raise InputError(f"it cannot be unpacked: {error}") from error


def _check(archive: Archive, root: Path) -> str:
    dataset: Dataset = DATASET_REGISTRY.get(archive.dataset).build({}, {"root": str(root)})
    images, classes = (
        sum((dataset.folder / each.path).is_file() for each in dataset.records),
        len(dataset.classes),
    )
    if images < len(dataset.records):
        raise InputError(
            f"{len(dataset.records) - images} of the images that {archive.folder} lists are missing."
        )
    if classes != archive.classes or abs(images / archive.images - 1) > COUNT_TOLERANCE:
        raise InputError(
            f"{archive.folder} has {images:,} images in {classes} classes, "
            f"not about {archive.images:,} in {archive.classes}."
        )
    return f"{images:,} images in {classes} classes."
