"""`python -m samebits` is the `samebits` command."""

import sys

from samebits.cli import main

if __name__ == "__main__":
    sys.exit(main())
