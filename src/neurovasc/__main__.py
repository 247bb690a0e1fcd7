"""``python -m neurovasc`` is the ``neurovasc`` command."""

import sys

from neurovasc.cli import main

if __name__ == "__main__":
    sys.exit(main())
