import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from hyperkernels.encoding.training import prepare
from hyperkernels.tables.parsing import typed_table
from hyperkernels.tables.table import Table

FRAME = pd.DataFrame(
    {
        "size": ["1,5", "2,250", "3,125", "4,5"],
        "day": ["13/02/2024", "01/03/2024", "02/03/2024", "20/03/2024"],
        "grade": ["good", "7", "8", " good"],
    }
)


def test_some_rows_keep_the_kinds_and_conventions_of_the_whole():
    middle = typed_table(Table.of(FRAME)).take(np.array([2, 1]))
    training = prepare(middle)
    assert [column.kind for column in training.encoder.columns] == ["number", "date", "category"]
    assert [notation.convention for notation in training.encoder.notations] == [",", "dmy", None]
    assert_array_equal(middle.columns[0].values, [3.125, 2.25])
    assert_array_equal(middle.row_numbers, [2, 1])


def test_a_level_that_only_rows_of_no_weight_have_is_unknown():
    encoder = prepare(typed_table(Table.of(FRAME)), sample_weight=[1, 0, 1, 1]).encoder
    assert encoder.features[-1].names == ["8", "good"]
