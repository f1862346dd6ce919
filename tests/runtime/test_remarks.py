import pytest

from hyperkernels import InputWarning
from hyperkernels.runtime.remarks import gathering_remarks, remark
from hyperkernels.runtime.threads import parallel_map


def test_a_concern_gives_one_warning_with_every_column_and_its_first_cell():
    @gathering_remarks()
    def read():
        remark("odd: {}; mend", "a", row=3, value="x", count=2)
        with gathering_remarks():
            parallel_map(lambda row: remark("odd: {}; mend", "a", row=row), [8, 9])
        remark("odd: {}; mend", "b{}", row=5, value=-999)
        remark("empty: {}", "c")

    with pytest.warns(InputWarning) as caught:
        read()
    assert [str(each.message) for each in caught] == [
        "odd: 'a' ('x' in row 3 and 3 more), 'b{}' (-999 in row 5); mend",
        "empty: 'c'",
    ]
    assert {each.filename for each in caught} == {__file__}


def test_a_remark_outside_any_scope_warns_at_once():
    with pytest.warns(InputWarning, match=r"odd: 0 \(row 1\)"):
        remark("odd: {}", 0, row=1)
