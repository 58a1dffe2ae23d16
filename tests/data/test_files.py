"""The same 60 cases written in many ways, and published files as they were found."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayeslcm.data.reading import read_ratings
from bayeslcm.errors import LCMError

INPUTS = Path(__file__).parent / "inputs"
TESTS = ["pcr", "elisa", "culture"]
COUNTS = {"000": 35, "001": 2, "010": 4, "011": 2, "101": 3, "110": 5, "111": 9}


def counts(data):
    return {"".join(pattern): n for pattern, n in data.crosstab()["count"].items() if n}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("clean", {}),
        ("booleans", {}),
        ("words", {}),
        ("floats-semicolon", {}),
        ("title-and-blank-rows", {}),
        ("table-with-zero-cells", {}),
        ("odd-names", {}),
        ("one-two", {"positive": 2}),
        ("extra-columns", {"classifiers": TESTS}),
        ("extra-columns", {"keep": ["id", "site"]}),
        ("long", {"item": "animal", "rater": "test", "label": "result", "classifiers": TESTS}),
    ],
)
def test_same_cases(name, options):
    data = read_ratings(INPUTS / f"{name}.csv", **options)
    assert counts(data) == COUNTS
    assert data.classifiers_given == ("classifiers" in options)
    occurring = data.patterns.dense(3)[data.pattern_count > 0]
    assert ["".join(map(str, row)) for row in occurring] == list(COUNTS)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("one-two", "row 5.*positive=2"),
        ("extra-columns", r"'id', 'site'.*classifiers=\['pcr', 'elisa', 'culture'\]"),
        ("third-value", r"'elisa', row 19, holds 'suspect'.*missing=\['suspect'\]"),
        ("weighted-counts", "'Freq', row 2.*whole numbers.*weights"),
        ("long", "item=, rater= and label="),
    ],
)
def test_refused_without_options(name, message):
    with pytest.raises(LCMError, match=message):
        read_ratings(INPUTS / f"{name}.csv")


def test_missing_results_keep_their_cases():
    assert read_ratings(INPUTS / "third-value.csv", missing=["suspect"]).summary()["missing"].tolist() == [0, 1, 0]
    data = read_ratings(INPUTS / "one-complete-row.csv")
    expected = pd.read_csv(INPUTS / "one-complete-row.csv", na_values=["?", "."]).fillna(-1)
    np.testing.assert_array_equal(data.patterns.dense(3)[data.pattern], expected)
    assert list(data.columns.index) == list(range(60))


def test_constant_classifier_is_flagged():
    assert read_ratings(INPUTS / "reversed-and-constant.csv").summary().flag.tolist() == ["", "", "", "never positive"]


def test_names_stay_literal():
    data = read_ratings(INPUTS / "odd-names.csv")
    assert data.classifiers == ("<b>PCR</b>", "=ELISA(1)", "Kultur $ä_1 %")
    assert "&lt;b&gt;PCR" in data._repr_html_() and "<b>" not in data._repr_html_()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.tsv", lambda frame, path: frame.to_csv(path, sep="\t", index=False)),
        ("a.txt", lambda frame, path: frame.to_csv(path, sep="|", index=False)),
        ("a.dat", lambda frame, path: path.write_text(frame.to_string(index=False))),
        ("a.XLSX", lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1, engine="openpyxl")),
        ("a.parquet", lambda frame, path: frame.to_parquet(path)),
    ],
)
def test_formats(tmp_path, name, write):
    frame = pd.read_csv(INPUTS / "extra-columns.csv").astype({"pcr": bool})
    write(frame, tmp_path / name)
    data = read_ratings(tmp_path / name, classifiers=TESTS)
    assert counts(data) == COUNTS
    pd.testing.assert_frame_equal(data.columns, frame[["id", "site"]])


def test_old_workbook():
    assert counts(read_ratings(INPUTS / "clean.xls")) == COUNTS


def test_sheets(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"a": [1], "b": [0]}).to_excel(book, sheet_name="old", index=False)
        pd.read_csv(INPUTS / "clean.csv").to_excel(book, sheet_name="new", index=False)
    assert counts(read_ratings(path, sheet="new")) == counts(read_ratings(path, sheet=1)) == COUNTS
    with pytest.raises(LCMError, match=r"'old', 'new'.*sheet="):
        read_ratings(path)
    with pytest.raises(LCMError, match="newer"):
        read_ratings(path, sheet="newer")


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet"])
def test_absent_and_damaged_files(tmp_path, name):
    with pytest.raises(LCMError, match="no file"):
        read_ratings(tmp_path / name)
    (tmp_path / name).write_text("a,b\n0,1\n")
    with pytest.raises(LCMError, match="Cannot read"):
        read_ratings(tmp_path / name)


def test_raw_files(published):
    raw = published / "raw"
    assert counts(read_ratings(raw / "Chlamydia.txt")) == counts(read_ratings(published / "chlamydia_lcmr.csv"))

    buffalo = read_ratings(raw / "Buffalo_testing.csv", classifiers=["SIT_Result", "SICCT_Result", "DST_Result"])
    assert counts(buffalo) == counts(read_ratings(published / "buffalo_btb.csv", classifiers=["sit", "sicct", "dst"]))
    assert "9m" in set(buffalo.columns["age"]) and buffalo.columns["ΔB"].dtype.kind in "if"

    herpes = read_ratings(raw / "hildesheim.tab", gold="HSV.gold", keep=["case"])
    assert (herpes.cases, herpes.count[herpes.gold >= 0].sum(), herpes.count[herpes.gold == 1].sum()) == (2044, 115, 55)

    with pytest.raises(LCMError, match=r"'participant', 'Population'.*'test1', 'test2', 'test3'"):
        read_ratings(raw / "harmony_cork_ex45_data.csv")
    with pytest.raises(LCMError, match=r"'Combination'.*a column of its own"):
        read_ratings(raw / "harmony_valencia_ex3.csv")


def test_fox_covariates_are_not_taken_for_tests(published):
    with pytest.raises(LCMError, match=r"'sex', 'age'.*classifiers=\[\.\.\.\].*may be covariates too"):
        read_ratings(published / "echinococcus_foxes.csv")


def test_published_long_data(published):
    rte = read_ratings(published / "crowd_rte.csv", item="item", rater="rater", label="label", gold="gold")
    assert (rte.cases, len(rte.classifiers), rte.gold.sum(), rte.summary().results.sum()) == (800, 164, 400, 8000)
    panel = read_ratings(published / "psid_long.csv", person="id", wave="wave", classifiers=["employment"])
    assert counts(panel) == counts(read_ratings(published / "psid_employment.csv"))
