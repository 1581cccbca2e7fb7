import sys

from dassl_ssdg.cli import main

sys.exit(main())
