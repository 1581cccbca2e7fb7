"""Which style images go into which bank. Training, bank building and measuring share this one split."""

from pathlib import Path

HOLD_BACK_EVERY = 5


def split_styles(folder: Path) -> dict[str, list[Path]]:
    """The JPEG files of `folder`/art and `folder`/medical by bank; every fifth, by name, is held back."""
    banks: dict[str, list[Path]] = {"artistic": [], "medical": [], "held_out": []}
    for bank, subfolder in (("artistic", "art"), ("medical", "medical")):
        paths = sorted((folder / subfolder).glob("*.jpg"))
        if len(paths) < HOLD_BACK_EVERY:
            raise SystemExit(f"{folder / subfolder} needs at least {HOLD_BACK_EVERY} .jpg files.")
        for number, path in enumerate(paths, start=1):
            banks[bank if number % HOLD_BACK_EVERY else "held_out"].append(path)
    return banks
