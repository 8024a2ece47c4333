"""`python -m imbtree`."""

import sys

from imbtree.cli import main

if __name__ == "__main__":
    sys.exit(main())
