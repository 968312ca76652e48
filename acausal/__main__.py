"""`python -m acausal`."""

import sys

from acausal.cli import main

sys.exit(main())
