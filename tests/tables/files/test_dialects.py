import gzip

import pytest

from hyperkernels import InputError


@pytest.mark.parametrize(
    ("rows", "cells"),
    [
        ([r'1,"say \"hi\"",2', r'3,"C:\data\\",4'], ['say "hi"', "C:\\data\\"]),
        ([r'1,"5\" pipe, long",2', r"3,\N,4"], ['5" pipe, long', r"\N"]),
        ([r'1,"C:\data\",2', r'3,"\\host\a",4'], ["C:\\data\\", r"\\host\a"]),
        ([r'1,"{""a"": ""\""b\""""}",2', "3,x,4"], [r'{"a": "\"b\""}', "x"]),
        (['1, "Smith, J", 2', '3, "say ""hi""", 4'], ["Smith, J", 'say "hi"']),
        (['1, "two\nlines", 2', '3,"he said, ""hi""",4'], ["two\nlines", 'he said, "hi"']),
        (["1,'Smith, J',2", "3,'Doe',4"], ["Smith, J", "Doe"]),
        (["1,'90s,2", "3,O'Hara,4"], ["'90s", "O'Hara"]),
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_ways_to_quote(cells_of, rows, cells, pack):
    assert cells_of(pack("\n".join(["a,b,c", *rows]).encode()))["b"] == cells


@pytest.mark.parametrize("last", [r'2,"a, \"b\""', '2, "a, ""b"""'])
def test_the_first_unusual_quote_may_come_late(cells_of, last):
    assert cells_of("a,b\n" + "1,x\n" * 9000 + last)["b"][-1] == 'a, "b"'


def test_a_model_that_knows_levels_in_single_quotes_gets_them(cells_of):
    assert cells_of("a,b\n1,'x'\n2,'y'\n", levels=["'x'"])["b"] == ["'x'", "'y'"]


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        ('3, "x, 4\n5, y, 6', "row 5 .* never closes"),
        ('3, "x, 4\n5, y, 6\n7, z", 8', "quote in row 5"),
        ("3, x", "row 5 .* has 2 cells"),
    ],
)
def test_faults_keep_their_rows_in_another_dialect(cells_of, last, fault):
    with pytest.raises(InputError, match=fault):
        cells_of(f'a, b, c\n1, "Smith, J", 2\n \n1, x, 2\n{last}\n')


@pytest.mark.parametrize("name", ["PAR1", "BMI", "MZ", "ID3"])
def test_a_first_name_may_be_the_signature_of_a_format(cells_of, name):
    assert cells_of(f"{name},b\n1,{name}") == {name: ["1"], "b": [name]}
