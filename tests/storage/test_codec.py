import json
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperkernels import InputError
from hyperkernels.storage.codec import decode, encode
from hyperkernels.storage.registry import storable


@storable("TestRecord")
@dataclass
class Record:
    old: object
    added_later: int = 7


@storable("TestModel")
class Model:
    def __init__(self):
        self.added_later = 7


def round_trip(value):
    arrays = {}
    return decode(json.loads(json.dumps(encode(value, arrays))), arrays)


leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.sampled_from(["", "array", "é\n"]),
    st.dates(),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),
    st.decimals(allow_nan=False),
)


def containers(inner):
    lists = st.lists(inner, max_size=3)
    mappings = st.dictionaries(st.sampled_from(["array", 1, True, (0, 1)]), inner)
    return st.one_of(lists, lists.map(tuple), mappings, inner.map(Record))


@settings(max_examples=50)
@given(st.recursive(leaves, containers, max_leaves=6))
def test_values_come_back_in_their_own_types(value):
    assert repr(round_trip(value)) == repr(value)


def test_arrays_of_objects_need_no_pickle_and_a_shared_array_is_stored_once():
    labels, numbers, arrays = np.array(["a", 1, True], dtype=object), np.eye(2), {}
    restored = decode(encode([labels, numbers, Record(numbers)], arrays), arrays)
    assert [array.dtype for array in arrays.values()] == [float]
    assert repr(restored[0]) == repr(labels)
    assert restored[1] is restored[2].old


def test_a_field_that_an_older_file_lacks_takes_its_default():
    assert decode({"TestRecord": {"old": 1}}, {}) == Record(1, 7)
    assert vars(decode({"TestModel": {"old": 1}}, {})) == {"old": 1, "added_later": 7}


def test_only_registered_classes_pass():
    class Mine(Record):
        pass

    for value in (Mine(1), len):
        with pytest.raises(InputError, match="save it with pickle"):
            encode([value], {})
    with pytest.raises(InputError, match="holds a 'Future', which this release lacks"):
        decode({"Future": {}}, {})
    with pytest.raises(TypeError, match="two classes are stored as 'TestRecord'"):
        storable("TestRecord")(Mine)
