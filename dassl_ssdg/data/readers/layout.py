"""What readers share: finding a dataset's files, or saying where they should be."""

from collections.abc import Iterator
from pathlib import Path

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import read_text


def dataset_folder(root: str, name: str) -> Path:
    if not root:
        raise InputError(f"No data folder is given. Pass --root with the folder that holds {name}/.")
    folder = Path(root) / name
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Pass --root with the folder that holds {name}/.")
    return folder


def read_list(path: Path, labels: range) -> Iterator[tuple[str, int]]:
    """The lines of a benchmark's list: a path, a space and a label."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := line.strip().rsplit(maxsplit=1)):
            continue
        if len(fields) < 2 or not fields[1].isdecimal() or int(fields[1]) not in labels:
            raise InputError(
                f"{path}, line {number}: expected a path and a label from {labels[0]} to {labels[-1]}, "
                f"not {line!r}."
            )
        yield fields[0].replace("\\", "/"), int(fields[1])
