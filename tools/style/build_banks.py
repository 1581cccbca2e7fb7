"""Write the bundled style banks. They are statistics of the compact AdaIN, so run this after training it."""

import argparse
import hashlib
from pathlib import Path

from safetensors.torch import save_file
from style_images import split_styles

from dassl_ssdg.augmenters.style.banks import BANK_SIDES, BANKS_FILE, describe_files
from dassl_ssdg.augmenters.style.compact import WEIGHTS_FILE, CompactAdaIN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--styles", type=Path, required=True, help="folder with art/ and medical/")
    parser.add_argument("--output", type=Path, default=BANKS_FILE, help="default: the package's own file")
    options = parser.parse_args()

    engine, tensors = CompactAdaIN(), {}
    metadata = {"format": "1", "weights_sha256": hashlib.sha256(WEIGHTS_FILE.read_bytes()).hexdigest()}
    for bank, paths in split_styles(options.styles).items():
        metadata[f"{bank}.sources"] = " ".join(path.stem for path in paths)
        for side in BANK_SIDES:
            tensors[f"{bank}.{side}"] = describe_files(paths, engine, (side, side)).half()
    save_file(tensors, options.output, metadata=metadata)


if __name__ == "__main__":
    main()
