import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def spoilt(houses):
    table = houses.copy()
    table.loc[17, "area"] = 900
    table.to_csv("spoilt.csv", index=False)
    return table


@pytest.mark.parametrize("reference", [[], ["--reference", "houses.csv"]])
def test_the_odd_row_scores_lowest_and_its_column_is_named(run, spoilt, reference):
    scored = run("detect", "spoilt.csv", "--id", "ref", *reference).frame
    assert list(scored) == ["score", "novel", "unusual_columns", "ref"]
    assert scored["ref"].tolist() == spoilt["ref"].tolist()
    assert scored["score"].idxmin() == 17
    assert scored["unusual_columns"][17].startswith("area")
    assert ((scored["novel"] == 1) == (scored["unusual_columns"] != "")).all()


def test_a_file_as_its_own_reference_changes_nothing(run, houses):
    alone = run("detect", "houses.csv", "--contamination", 0.1).frame
    assert_allclose(
        run("detect", "houses.csv", "--reference", "houses.csv").frame.score, alone.score
    )
    assert alone["novel"].sum() in (7, 8)


def test_the_reference_needs_no_id_column(run, houses):
    houses.drop(columns="ref").to_csv("normal.csv", index=False)
    scored = run("detect", "houses.csv", "--reference", "normal.csv", "--id", "ref").frame
    assert scored["ref"].tolist() == houses["ref"].tolist()


def test_mistakes(run, houses):
    assert "up to 0.5" in run("detect", "houses.csv", "--contamination", 5).mistake
    assert "name it out.csv" in run("detect", "houses.csv", "-o", "out.xlsx").mistake
    assert "only once" in run("detect", "-", "--reference", "-").mistake
    assert "is an input" in run("detect", "houses.csv", "-o", "houses.csv").mistake


def test_a_row_of_data_in_place_of_the_header_is_pointed_out(run, houses):
    houses[["area", "district"]].to_csv("bare.csv", index=False, header=False)
    assert f"Took the row with {houses['area'][0]} for the header" in run("detect", "bare.csv").err


def test_a_single_column_with_decimal_commas(run, houses):
    houses[["area"]].to_csv("points.csv", index=False)
    houses[["area"]].to_csv("commas.csv", index=False, sep=";", decimal=",")
    assert run("detect", "commas.csv", "--decimal", ",").rows == run("detect", "points.csv").rows


def test_a_constant_column_is_watched_but_not_required(run, houses):
    rows = houses[["area", "price"]].assign(volts=230)
    rows.to_csv("normal.csv", index=False)
    rows[:2].assign(volts=[230, 110]).to_csv("changed.csv", index=False)
    rows[:2].drop(columns="volts").to_csv("lacking.csv", index=False)
    changed, lacking = (
        run("detect", name, "--reference", "normal.csv").frame
        for name in ("changed.csv", "lacking.csv")
    )
    assert changed["unusual_columns"][1] == "volts"
    assert lacking["score"][0] == pytest.approx(changed["score"][0], abs=1e-12)
