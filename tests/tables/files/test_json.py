import gzip
import json
import tracemalloc

import pytest

from hyperkernels import InputError
from hyperkernels.tables.files import json_text
from hyperkernels.tables.files.opening import open_table

ROWS = [{"a": k / 2, "b": f'],{{"{k}'} for k in range(40)]
COLUMNS = {"a": [f"{k / 2:g}" for k in range(40)], "b": [row["b"] for row in ROWS]}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS, separators=(",", ":")),
        json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        gzip.compress(json.dumps(ROWS).encode()),
        "\n".join(json.dumps(row, indent=1) for row in ROWS),
        json.dumps(ROWS[:9]) + " " * 500 + json.dumps(ROWS[9:]),
    ],
    ids=["compact", "indented", "gzipped", "indented objects", "two lists"],
)
def test_the_limit_is_for_a_record_and_not_for_a_list(cells_of, monkeypatch, content):
    monkeypatch.setattr(json_text, "MAX_ROW_BYTES", 64)
    monkeypatch.setattr(json_text, "CHUNK_CHARACTERS", 100)
    assert cells_of(content) == COLUMNS


@pytest.mark.parametrize("cell", ["x" * 60, "x" * 600, "é" * 30, [1.5] * 200])
@pytest.mark.parametrize("form", ["{}\n{}", "[{},\n{}]"])
def test_a_record_over_the_limit_is_refused(cells_of, monkeypatch, cell, form):
    monkeypatch.setattr(json_text, "MAX_ROW_BYTES", 64)
    with pytest.raises(InputError, match=r"record on line 2 .* over the limit"):
        cells_of(form.format('{"a": 1}', json.dumps({"a": cell}, ensure_ascii=False)))


def test_an_endless_line_is_refused_in_bounded_memory(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(b'{"a": "') + gzip.compress(b"x" * 2**20) * 300)
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 4 MB"), open_table(tmp_path / "a"):
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20


def test_every_line_may_have_a_key_of_its_own(tmp_path):
    (tmp_path / "a").write_text("".join(f'{{"a": {k}, "k{k}": 1}}\n' for k in range(20_000)))
    with open_table(tmp_path / "a") as source:
        assert len(source.names) == 20_001
        assert source.read([0]).columns[0].tolist() == list(range(20_000))


def test_a_list_of_numbers_is_spelled_as_in_csv(cells_of):
    assert cells_of('{"v": [0.1, 2]}\n{"v": null}') == {"v": ["[0.1, 2]", None]}
    assert cells_of('{"v": [0.1, 2]}') == {"v": ["[0.1, 2]"]}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('[{"a": 1},\n{"a": 2}', "line 2 .*Expecting ',' or ']'"),
        ('[{"a": 1},\n3]', "line 2 .*it is a int"),
        ("[[1, 2], [3, 4]]", "it is a list"),
        ("[]", "holds no keys"),
        ('{"a": [1, 2], "b": [3, 4]}', "no list of rows"),
        ('{"a": {"0": 1, "1": 2}}', "no list of rows"),
        ('[{"a": ["x"]}]', "'a' holds objects, or lists of other things"),
        ('[{"a": ' + "[" * 300 + "]" * 300 + "}]", "'a' holds objects"),
        ('{"a": ' + "[" * 200_000 + "]" * 200_000 + "}", "nested too deeply"),
        ("[" * 200_000 + "]" * 200_000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_faulty_json_is_refused_with_the_cause(cells_of, text, fault):
    with pytest.raises(InputError, match=fault):
        cells_of(text)
