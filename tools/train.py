"""The same as `dassl-ssdg train`."""

import sys

from dassl_ssdg.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
