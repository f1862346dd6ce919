import numpy as np
import pytest

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.tasks.classification import weighing
from hyperkernels.tasks.classification.weighing import Jury

RANDOM, ONES = np.random.default_rng(0), np.ones(300)
LOG_ODDS = RANDOM.normal(0, 2, 300)
LABELS = (RANDOM.logistic(size=300) < LOG_ODDS).astype(np.intp)
JURY = Jury(
    Sample(Rows.of(ONES[:, None]), ONES[:, None], ONES, ONES, LABELS), ClassPairs.everyone(2)
)
ENTRIES = [
    JURY.entry(np.outer(LOG_ODDS + RANDOM.normal(0, blur, 300), [0, 1]), 0, False)
    for blur in (0, 1.5)
]


@pytest.mark.parametrize(
    ("light", "needed", "shared", "dropped"),
    [
        (1.1, 99, False, True),
        (0.9, 99, False, False),
        (1.1, 0, False, False),
        (1.1, 99, True, False),
    ],
    ids=["light", "heavy", "light but needed", "light but free"],
)
def test_a_light_machine_goes_unless_it_is_needed_or_free(
    light, needed, shared, dropped, monkeypatch
):
    shares, _ = JURY.weigh(ENTRIES)
    assert 0 < shares[1] < 0.4
    monkeypatch.setattr(weighing, "_LIGHT", light * shares[1])
    monkeypatch.setattr(weighing, "_NEEDED", needed)
    found = JURY.weigh_thriftily(ENTRIES, ["one", "one" if shared else "other"])
    assert found == pytest.approx([1, 0] if dropped else shares)
