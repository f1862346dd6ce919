"""Write small model files and pickles in the current format, and their answers.

Files and answers that are there already are never touched.
"""

import gzip
import io
import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import subjects
from questions import answers_of, opened, table_of

from hyperkernels.cli import main
from hyperkernels.storage.archive import FORMAT_VERSION

# By name: the options of `fit`, and of `predict`.
COMMANDS = {
    "command-regressor": (["--target", "price", "--drop", "band"], ["--interval", "0.8"]),
    "command-classifier": (["--target", "band", "--drop", "price"], ["--proba"]),
}
PICKLED_TOO = ("regressor-raw", "classifier-raw")


class Folder:
    def __init__(self, path):
        path.mkdir(exist_ok=True)
        self.path, self.record = path, path / "answers.json"
        self.kept = {"tables": subjects.new_rows(), "cases": {}, "commands": {}}
        if self.record.exists():
            self.kept = json.loads(self.record.read_text())
            self.kept["tables"] = subjects.new_rows() | self.kept["tables"]

    def keep(self, name, subject, table, *suffixes):
        """Write `subject` as it is, and only then ask it, since answering may fill its caches."""
        if name in self.kept["cases"]:
            return
        files = [name + suffix for suffix in suffixes]
        for file in files:
            _write(subject, self.path / file)
        answers = answers_of(subject, table_of(self.kept["tables"][table]))
        self.kept["cases"][name] = {"files": files, "table": table, "answers": answers}

    def keep_fitted(self, models, *suffixes, fit=subjects.fitted):
        for name, (model, table, *data) in models.items():
            path = self.path / f"{name}.npz"
            model = opened(path) if path.exists() else fit(model, table, *data)
            self.keep(name, model, table, *suffixes)

    def keep_command(self, name, fit_options, predict_options, scratch):
        if name in self.kept["commands"]:
            return
        model, old, new, out = self.path / f"{name}.npz", *(scratch / f"{k}.csv" for k in "abc")
        old.write_text(subjects.sales(np.arange(40)))
        new.write_text(text := subjects.sales(np.arange(1094, 1100)))
        assert main(["fit", str(old), "--id", "ref", "-o", str(model), *fit_options]) == 0
        assert main(["predict", str(model), str(new), "-o", str(out), *predict_options]) == 0
        command = {"input": text, "options": predict_options, "output": out.read_text()}
        self.kept["commands"][name] = command
        cells = pd.read_csv(io.StringIO(text), sep=";", dtype=str)[["area", "kind", "sold"]]
        self.kept["tables"].setdefault("sales", {"columns": cells.to_dict("list"), "types": {}})
        self.keep(name, opened(model), "sales", ".npz")


def _write(subject, path):
    if path.exists():
        return
    if path.suffix == ".npz":
        subject.save(path)
    else:
        path.write_bytes(gzip.compress(pickle.dumps(subject), mtime=0))


def write_all(folder):
    models = subjects.default_models()
    folder.keep_fitted({name: models[name] for name in PICKLED_TOO}, ".npz", ".pkl.gz")
    folder.keep_fitted(models | subjects.paper_models(), ".npz")
    folder.keep_fitted(subjects.compact_models(), ".npz", fit=subjects.compacted)
    folder.keep_fitted(subjects.models_with_code(), ".pkl.gz")
    folder.keep("parts", subjects.parts(), "array", ".pkl.gz")
    for version, names in subjects.MIGRATED.items():
        earlier = Folder(folder.path.with_name(f"version-{version}"))
        for name in names:
            model, table = (
                opened(earlier.path / f"{name}.npz"),
                earlier.kept["cases"][name]["table"],
            )
            folder.kept["tables"].setdefault(table, earlier.kept["tables"][table])
            folder.keep(f"{name}-of-version-{version}", model, table, ".pkl.gz")
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in COMMANDS.items():
            folder.keep_command(name, *options, Path(scratch))


if __name__ == "__main__":
    folder = Folder(Path(__file__).parent / f"version-{FORMAT_VERSION}")
    write_all(folder)
    folder.record.write_text(json.dumps(folder.kept, separators=(",", ":")) + "\n")
