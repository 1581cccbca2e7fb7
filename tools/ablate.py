"""The same as `dassl-ssdg ablate`."""

import sys

from dassl_ssdg.cli import main

if __name__ == "__main__":
    sys.exit(main(["ablate", *sys.argv[1:]]))
