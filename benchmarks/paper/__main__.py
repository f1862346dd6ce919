"""Reproduce the paper's experiments, and rewrite the figures in docs/paper-results.md.

Test errors are kept under .bench/paper as they come, so a run that was stopped can be resumed.
"""

import argparse
import math
import shutil
import sys
import time
from pathlib import Path

from benchmarks.paper import accuracy, timing, usps, widths
from benchmarks.paper.runs import CACHE, OutOfTimeError, Run

PARTS = {
    "speed": timing.speed,
    "growth": timing.growth,
    "usps": usps.pictures,
    "machines": accuracy.machines,
    "sensitivity": accuracy.sensitivity,
    "widths": widths.widths,
    "default": accuracy.default_learner,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with index.csv")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--splits", type=int, default=Run.splits)
    parser.add_argument("--resume", action="store_true", help="use the errors of earlier runs")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no split after this")
    options = parser.parse_args()
    run = Run(options.data, options.splits, time.monotonic() + options.seconds)
    if not options.resume:
        for part in options.parts:
            shutil.rmtree(CACHE / part, ignore_errors=True)
    try:
        for part in options.parts:
            PARTS[part](run)
    except OutOfTimeError as stopped:
        sys.exit(f"{stopped}; run again with --resume")


if __name__ == "__main__":
    main()
