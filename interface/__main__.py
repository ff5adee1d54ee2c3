"""`python -m contrasort`."""

import sys

from contrasort.cli import main

sys.exit(main())
