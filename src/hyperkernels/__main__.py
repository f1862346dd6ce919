"""`python -m hyperkernels`, for where the script is not on the path."""

import sys

from hyperkernels.cli import main

sys.exit(main())
