"""Measure everything in docs/benchmarks.md, and rewrite its figures."""

import argparse
import warnings
from pathlib import Path

from benchmarks import (
    arena,
    counts,
    experiments,
    groups,
    large,
    novelty,
    reading,
    reasons,
    serving,
    speed,
    startup,
    suite,
    text,
)

PARTS = {
    "suite": suite.run,
    "arena": arena.run,
    "speed": speed.run,
    "counts": counts.run,
    "groups": groups.run,
    "text": text.run,
    "reasons": reasons.run,
    "experiments": experiments.run,
    "novelty": novelty.run,
    "large": large.run,
    "reading": lambda data: reading.run(),
    "serving": lambda data: serving.run(),
    "startup": lambda data: startup.run(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with index.csv")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        PARTS[part](options.data)


if __name__ == "__main__":
    main()
