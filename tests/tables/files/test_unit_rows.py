import pytest

HEADER, ROWS = "site,weight,length\n", "north,1.5,20\nsouth,2.5,30\nnorth,4,35\n"
CLEAN = {
    "site": ["north", "south", "north"],
    "weight": ["1.5", "2.5", "4"],
    "length": ["20", "30", "35"],
}


@pytest.mark.parametrize(
    "units",
    [",kg,cm", "-,[m/s],(°C)", "[-],%,-", ",,mm", "name,kg,1/s", ",Stück,Meter", ",cm,cm", ",$,"],
)
def test_a_row_of_units_is_no_data(cells_of, units):
    notes, text = [], f"{HEADER}{units}\n{ROWS}"
    assert cells_of(text, note=notes.append) == CLEAN
    assert notes == ["Passed over row 2, which holds units."]
    assert cells_of([line.split(",") for line in text.splitlines()]) == CLEAN


def test_units_over_a_single_row_and_in_joined_files(cells_of):
    assert cells_of("day,weight\nyyyy-mm-dd,kg\n2024-01-31,2\n")["weight"] == ["2"]
    assert cells_of(f"{HEADER},kg,cm\n{ROWS}" * 2)["weight"] == CLEAN["weight"] * 2


@pytest.mark.parametrize(
    "first",
    ["north,kg,cm", "east,M,M", ",n/a,-", ",,", ",ND,ND", "east,lost,broken", ",12 kg,cm", ",<5,"],
)
def test_a_first_row_with_strays_is_data(cells_of, first):
    expected = 3 if first == ",," else 4
    assert len(cells_of(f"{HEADER}{first}\n{ROWS}")["site"]) == expected


def test_a_first_row_of_categories_is_data(cells_of):
    assert cells_of("size,unit\nm,kg\ns,g\nl,t\n")["unit"] == ["kg", "g", "t"]
    assert len(cells_of(f"{HEADER}m,kg,cm\n{ROWS}", levels=["m"])["site"]) == 4


@pytest.mark.parametrize("first", ["text,kg", "text,m", "Filiale,kg", "place,%", "string,[Stück]"])
def test_units_with_a_word_over_the_text(cells_of, first):
    assert cells_of(f"site,weight\n{first}\nnorth,2\nsouth,3\n")["site"] == ["north", "south"]


@pytest.mark.parametrize("stray", ["M", "#REF!", "(lost)", "w/o"])
def test_a_first_row_with_a_name_and_one_stray_is_data(cells_of, stray):
    assert cells_of(f"site,weight\neast,{stray}\nnorth,2\nsouth,3\n")["site"][0] == "east"
