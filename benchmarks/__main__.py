"""Measure everything on one machine, and rewrite the figures in the docs.

A run that was stopped goes on where it was, unless the library or the machine has changed.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import hyperkernels
from benchmarks import (
    ablation,
    arena,
    counts,
    design_speed,
    experiments,
    exposure,
    groups,
    ida,
    large,
    monotone,
    novelty,
    numerics,
    page,
    rates,
    reading,
    reasons,
    resuming,
    serving,
    speed,
    startup,
    suite,
    survival,
    text,
    wide,
)
from benchmarks.paper.accuracy import default_learner
from benchmarks.paper.runs import Run

PARTS: dict[str, Callable[[Path], None]] = {
    "arena": arena.run,
    "suite": suite.run,
    "speed": speed.run,
    "rates": lambda data: rates.run(),
    "large": large.run,
    "novelty": novelty.run,
    "startup": lambda data: startup.run(),
    "design_speed": lambda data: design_speed.run(),
    "counts": counts.run,
    "exposure": exposure.run,
    "survival": survival.run,
    "monotone": monotone.run,
    "groups": groups.run,
    "text": text.run,
    "wide": wide.run,
    "reasons": reasons.run,
    "experiments": experiments.run,
    "reading": lambda data: reading.run(),
    "serving": lambda data: serving.run(),
    "ablation": ablation.run,
    "numerics": lambda data: numerics.run(),
    "ida": ida.run,
    "paper": lambda data: default_learner(Run(data, cache=resuming.folder())),
}


def run_part(part: str, data: Path, *, fresh: bool) -> None:
    warnings.simplefilter("ignore")
    resuming.begin(part, data, fresh=fresh)
    found = resuming.kept("published", page.published_by, PARTS[part], data)
    for name, content in found.items():  # the pages may have changed since
        page.publish(name, content, quietly=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with index.csv")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--fresh", action="store_true", help="forget what was measured before")
    options = parser.parse_args()
    if len(options.parts) == 1:
        run_part(options.parts[0], options.data, fresh=options.fresh)
        return
    # Each part has a new process, so that it inherits no threads, memory or caches from another.
    command = [sys.executable, "-m", "benchmarks", "--data", str(options.data)]
    command += ["--fresh"] if options.fresh else []
    failed = []
    for part in options.parts:
        print(f"== {part}, at {time.strftime('%H:%M:%S')}", file=sys.stderr, flush=True)
        if subprocess.run([*command, "--parts", part]).returncode:
            failed.append(part)
    if failed:
        sys.exit(f"These parts failed, and the next run will take them up: {', '.join(failed)}")
    if options.parts == list(PARTS):
        run = f"one run of version {hyperkernels.__version__} on {resuming.machine()}"
        page.publish("machine", f"All figures are from {run}.")


if __name__ == "__main__":
    main()
