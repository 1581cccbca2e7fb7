"""Fetching a benchmark. It appears under the root whole and checked, or not at all."""

import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from dassl_ssdg.data.records import Dataset
from dassl_ssdg.errors import InputError, suggest
from dassl_ssdg.options import match
from dassl_ssdg.registry import DATASET_REGISTRY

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
BY_HAND = {
    "mini_domainnet": (
        "Unpack the cleaned clipart, painting, real and sketch images from http://ai.bu.edu/M3SDA/ and the "
        f"lists from {DRIVE}15rrLDCrzyi6ZY-1vJar3u7plgLe4COL7 into {{root}}/domainnet"
    ),
    "isic2019": "Accept the terms at challenge.isic-archive.com/data and unpack it into {root}/isic2019",
}


def fetch_dataset(name: str, root: Path, source: str = "") -> str:
    """`source` is another address of the archive, or a downloaded file. Returns what it found."""
    known = match(name, [*ARCHIVES, *BY_HAND])
    if known is None:
        raise InputError(f"Unknown dataset '{name}'. {suggest(name, [*ARCHIVES, *BY_HAND])}")
    if known in BY_HAND:
        raise InputError(
            f"{known} must be fetched by hand. {BY_HAND[known].format(root=root)}; see datasets/README.md."
        )
    archive = ARCHIVES[known]
    if (root / archive.folder).exists():
        return f"{root / archive.folder} is already there: {_check(archive, root)}"
    source = source or DRIVE + archive.drive_id
    try:
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{known}-", dir=root) as name:
            scratch = Path(name)
            _unpack(
                _download(source, scratch / "archive.zip") if "://" in source else Path(source),
                scratch / "files",
            )
            counts = _check(archive, scratch / "files")
            (scratch / "files" / archive.folder).rename(root / archive.folder)
    except (OSError, zipfile.BadZipFile, InputError) as error:
        raise InputError(
            f"Could not get {known} from {source}: {error}\nDownload {DRIVE}{archive.drive_id} in a "
            f"browser. Then pass the file as --from, or unpack it so that {root / archive.folder} exists."
        ) from error
    return f"Unpacked {root / archive.folder}: {counts}"


def _download(address: str, path: Path) -> Path:
    import gdown

    try:
        gdown.download(address, str(path), use_cookies=False, timeout=TIME_OUT_SECONDS)
    except gdown.exceptions.DownloadError as error:
        raise InputError(str(error)) from error
    return path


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
