"""Where derived files go. Everything there can be deleted and is then made again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from dassl_ssdg.core.errors import InputError

CACHE_VARIABLE = "DASSL_SSDG_CACHE"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("dassl_ssdg"))


@contextmanager
def writing_to(folder: Path, remedy: str = "") -> Iterator[None]:
    """Makes a folder of the cache, and says what to do if it cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write the cache in {folder}: {error.strerror}. "
            f"Set {CACHE_VARIABLE} to another folder{remedy and f', or {remedy}'}."
        ) from error
