"""Where derived files go. Everything there can be deleted and is then made again."""

import os
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "DASSL_SSDG_CACHE"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("dassl_ssdg"))
