"""Files and tables as other tools and their users make them. All are simulated."""

import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import bayeslcm as lcm
from bayeslcm import LCMError, read_ratings

FIELD = Path(__file__).parent / "inputs" / "field"
WIDE = pd.read_csv(FIELD / "clean_wide.csv")
CSV = WIDE.to_csv(index=False, lineterminator="\n")
TESTS = list(WIDE)
POSITIVES = [124, 89, 118, 103]
LONG = {"item": "item", "rater": "rater", "label": "label"}
SITES = WIDE.assign(site=np.resize(["North", "South", "West"], len(WIDE)))
PATTERNS = SITES.groupby(["site", *TESTS]).size().rename("count").reset_index()


def positives(data):
    return data.summary()["positives"].tolist()


def is_clean(data):
    return (data.cases, positives(data)) == (len(WIDE), POSITIVES)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("clean_long.csv", LONG, POSITIVES),
        ("argilla.parquet", {"item": "id", "rater": "users", "label": "responses"}, [17, 11, 17, 14]),
        ("qualtrics.csv", {"classifiers": ["Q1", "Q2", "Q3", "Q4"]}, POSITIVES),
        (
            "prodigy.jsonl",
            {
                "item": "_task_hash",
                "rater": "_annotator_id",
                "label": "answer",
                "positive": "accept",
                "missing": "ignore",
            },
            [31, 19, 27, 24],
        ),
        ("survey.dta", {}, POSITIVES),
        ("mplus.dat", {"header": False}, POSITIVES),
        ("spss.csv", {"positive": 1, "missing": [8, 9]}, [120, 88, 109, 99]),
    ],
)
def test_exports(name, options, expected):
    assert positives(read_ratings(FIELD / name, **options)) == expected


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [
        ("survey.csv", {"classifiers": ["t1", "t2", "t3"]}, "'WTMEC2YR' looks like weights"),
        ("qualtrics.csv", {}, r"classifiers=\['Q1', 'Q2', 'Q3', 'Q4'\]"),
        ("mplus.dat", {}, "header=False"),
        ("spss.csv", {}, r"positive=1 or positive=2\. Add missing=\[8, 9\]"),
        ("unipolar.csv", {}, "abstain=-1"),
        ("unipolar.csv", {"missing": -1}, "abstain=-1"),
    ],
)
def test_advice_on_exports(name, options, advice):
    with pytest.raises(LCMError, match=advice):
        read_ratings(FIELD / name, **options)


@pytest.mark.parametrize("options", [{}, {"missing": -1}])
def test_abstention_is_the_other_result(options):
    data = read_ratings(FIELD / "unipolar.csv", abstain=-1, **options)
    assert lcm.fit_ml(lcm.Model(), data).estimates["prevalence"].item() == pytest.approx(0.386, abs=0.001)


def test_tick_boxes(read_text):
    text = SITES.replace(0, "").to_csv(index=False)
    with pytest.raises(LCMError, match="abstain=''"):
        read_text(text, classifiers=TESTS)
    assert read_text(text, classifiers=TESTS, abstain="").summary()["missing"].sum() == 0
    assert is_clean(read_text(text, classifiers=TESTS, abstain=[]))


def test_rows_that_end_before_unused_columns():
    roles = {"item": "HITId", "rater": "WorkerId", "label": "Answer.label"}
    short, whole = (read_ratings(FIELD / name, **roles) for name in ("mturk.csv", "mturk_twin.csv"))
    pd.testing.assert_frame_equal(short.crosstab(), whole.crosstab())


def test_gold_in_its_own_codes(read_text):
    assert (read_ratings(FIELD / "passfail.csv", gold="human", positive="PASS").gold >= 0).sum() == 60
    text = "a,b,g\n1,0,sick\n0,1,well\n1,1,\n"
    with pytest.raises(LCMError, match="gold_positive='sick'"):
        read_text(text, gold="g")
    assert read_text(text, gold="g", gold_positive="sick").gold.tolist() == [1, 0, -1]


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", CSV)


WRITERS = {
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "a.csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV.encode())),
    "a.txt.xz": lambda path: path.write_bytes(lzma.compress(CSV.encode())),
    "a.zip": zipped,
    "records.json": lambda path: WIDE.to_json(path, orient="records", indent=1),
    "columns.json": WIDE.to_json,
    "lines.json": lambda path: WIDE.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda path: WIDE.to_json(path, orient="records", lines=True),
    "a.feather": WIDE.to_feather,
    "a.sav": lambda path: pyreadstat.write_sav(
        2 - WIDE, path, variable_value_labels={name: {1: "Yes", 2: "No"} for name in TESTS}
    ),
    "write.table.txt": lambda path: WIDE.to_csv(path, sep=" ", index_label=False, quoting=2),
    "write.csv": WIDE.to_csv,
    "comments.csv": lambda path: path.write_text(f"# a, b, c, d\n#more\n{CSV[:20]}# half way, 1\n{CSV[20:]}# end\n"),
    "fenced.csv": lambda path: path.write_text(f"```csv\n{CSV}```\n"),
    "padded.csv": lambda path: path.write_text(CSV.replace("t4", "t4\0\0")),
    "comments.dat": lambda path: path.write_text("# made by a script\n" + CSV.replace(",", " ")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert is_clean(read_ratings(tmp_path / name))
    with open(tmp_path / name, "rb") as stream:
        assert is_clean(read_ratings(stream))


@pytest.mark.parametrize("name", ["a.gz", "a.xz", "a.zip", "a.json", "a.dta", "a.sav", "a.feather"])
def test_damaged_formats(tmp_path, name):
    (tmp_path / name).write_text(CSV)
    with pytest.raises(LCMError, match="Cannot read"):
        read_ratings(tmp_path / name)


@pytest.mark.parametrize(("name", "content"), [("a.rds", gzip.compress(b"X\n")), ("a.html", b"<table>a,b</table>")])
def test_other_formats_are_named_as_such(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LCMError, match="not in a format that bayeslcm reads") as refusal:
        read_ratings(tmp_path / name)
    assert "encoding" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "encoding", "options"),
    [("Süd é", "cp1252", {}), ("−", "utf-8", {}), ("北", "utf-16", {}), ("Юг", "cp1251", {"encoding": "cp1251"})],
)
def test_encodings(read_text, name, encoding, options):
    assert read_text(f"{name}\tb\r\n0\t1\r\n".encode(encoding), **options).classifiers == (name, "b")


@pytest.mark.parametrize(
    "source",
    [pl.from_pandas(WIDE), pa.table(WIDE), WIDE.to_numpy(), WIDE.to_records(index=False), io.StringIO(CSV)],
    ids=["polars", "arrow", "array", "records", "open"],
)
def test_tables_in_memory(source):
    assert is_clean(read_ratings(source))


def test_lists_in_cells():
    assert is_clean(read_ratings(WIDE.assign(tags=[["x", "y"]] * len(WIDE)), classifiers=TESTS))
    frame = pd.DataFrame({"item": [1, 2], "rater": [["a", "b"], ["a"]], "label": [[1, 0], [1, 1]]})
    with pytest.raises(LCMError, match="differ in length in row 1"):
        read_ratings(frame, **LONG)
    with pytest.raises(LCMError, match="'label', row 0"):
        read_ratings(frame, classifiers=["label"])


def test_names(read_text):
    assert read_text(CSV.upper(), classifiers=TESTS).classifiers == tuple(TESTS)
    assert read_text("ID Screen,b\n0,1\n").classifiers == ("ID Screen", "b")
    assert positives(read_text("note,a,note,b\nx,0,y,1\n", classifiers=["a", "b"])) == [0, 1]
    assert read_text("ITEM,Rater,label\n1,PCR,1\n", classifiers=["pcr"], **LONG).classifiers == ("pcr",)


@pytest.mark.parametrize("cell", ["one, two\nthree, four", "word " * 28_000], ids=["lines", "transcript"])
def test_long_text_in_a_cell(read_text, cell):
    data = read_text(f'a,b,said\n0,1,"{cell}"\n1,0,x\n', classifiers=["a", "b"])
    assert data.columns["said"].tolist() == [cell.strip(), "x"]


def test_a_covariate_named_frequency_gets_a_question():
    frame = WIDE.assign(id=range(len(WIDE)), frequency=np.resize([500, 1000, 4000], len(WIDE)))
    with pytest.raises(LCMError, match=r"keep=\['frequency'\]"):
        read_ratings(frame, classifiers=TESTS)
    assert is_clean(read_ratings(frame, classifiers=TESTS, keep=["frequency"]))


@pytest.mark.parametrize("name", ["Number", "Anzahl"])
def test_counts_under_another_name_get_a_question(name):
    frame = PATTERNS.rename(columns={"count": name})
    with pytest.raises(LCMError, match=f"count='{name}'"):
        read_ratings(frame, classifiers=TESTS)
    assert is_clean(read_ratings(frame, classifiers=TESTS, count=name))


@pytest.mark.parametrize(
    "totals",
    [
        PATTERNS.groupby("site", as_index=False)["count"].sum(),
        PATTERNS.groupby("site", as_index=False)["count"].sum().assign(site=lambda rows: rows["site"] + " subtotal"),
        PATTERNS.groupby(TESTS, as_index=False)["count"].sum().assign(site="All"),
        PATTERNS.groupby(TESTS, as_index=False)["count"].sum().assign(site="Gesamt"),
    ],
)
def test_subtotals(read_text, totals):
    text = pd.concat([PATTERNS, totals, PATTERNS[:1].assign(site="East", count=0)]).to_csv(index=False)
    with pytest.raises(LCMError, match=r"total.*skip_rows=\["):
        read_text(text, classifiers=TESTS)
    rows = range(len(PATTERNS) + 2, len(PATTERNS) + len(totals) + 2)
    assert is_clean(read_text(text, classifiers=TESTS, skip_rows=rows))


def test_a_level_named_total_is_data(read_text):
    assert is_clean(read_text(SITES.replace("North", "Total")[["site", *TESTS]].to_csv(index=False), keep=["site"]))


@pytest.mark.parametrize("footnote", ["Source: the lab,,,,", "\n* provisional\nData: lab A, 2020", "\nPreliminary,,,,"])
def test_footnotes(read_text, footnote):
    data = read_text(WIDE.rename(index="Cow {}".format).rename_axis("id").to_csv() + footnote, classifiers=TESTS)
    assert is_clean(data) and "footnotes" in data.notes[0]


def test_a_last_row_that_may_be_a_case_is_never_dropped(read_text):
    with pytest.raises(LCMError, match=r"'Mary Jo'.*skip_rows=\[5\].*write NA"):
        read_text("id,a,b\nAnn,0,1\nBob,1,1\nEve,0,0\nMary Jo,,\n", classifiers=["a", "b"])
    assert positives(read_text("a,b\n1,0\n0,1\nweak,\n", positive=[1, "weak"], negative=0)) == [2, 1]
    assert read_text("id,a,b\n#A1,0,1\n#A2,,\n", classifiers=["a", "b"]).cases == 2
    assert read_text("id,a,b\nCow 1,0,1\nCow 2,1,1\nEwe 13,,\n", classifiers=["a", "b"]).cases == 3


def test_a_row_of_units(read_text):
    text = CSV.replace("\n", "\n-,OD,mm,cfu\n", 1)
    with pytest.raises(LCMError, match=r"skip_rows=\[2\]"):
        read_text(text)
    assert is_clean(read_text(text, skip_rows=[2]))


def test_a_population_in_two_spellings():
    frame = SITES.assign(site=["NORTH", *SITES["site"][1:]])
    data, by_site = read_ratings(frame, keep=["site"]), lcm.Model(population="site")
    assert lcm.fit_ml(lcm.Model(), data).log_likelihood < 0
    with pytest.raises(LCMError, match=r"'North' and 'NORTH'.*merge_labels=\['site'\]"):
        lcm.fit_ml(by_site, data)
    assert read_ratings(frame, merge_labels=["site"]).columns["site"].tolist() == SITES["site"].tolist()
    exact = read_ratings(frame, exact_labels=["site"])
    assert (exact.columns["site"].nunique(), exact.doubts) == (4, {})


def test_a_rater_in_two_spellings(read_text):
    text = "item,rater,label\n1,PCR,1\n2,PCR,0\n3,pcr,1\n"
    with pytest.raises(LCMError, match="'PCR' and 'pcr'"):
        read_text(text, **LONG)
    assert read_text(text, merge_labels=["rater"], **LONG).classifiers == ("PCR",)


@pytest.mark.parametrize(
    ("place", "cell", "message"),
    [
        ("B3", "#DIV/0!", "'b', row 3, holds '#DIV/0!', a spreadsheet's error"),
        ("B3", "=A3", "without a stored value, first in cell B3"),
        ("CA1048576", "stray", "row 1048576 and column CA"),
    ],
)
def test_workbook_cells_that_are_no_results(tmp_path, place, cell, message):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [0, 1], [1, 1], [1, 0]):
        book.active.append(row)
    book.active[place] = cell
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(LCMError, match=message):
        read_ratings(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a,b\n1,2\n2,1\n1,1\n", "positive=1 or positive=2"),
        ("a,b\n1,35.62\n0,12.5\n", "threshold"),
        ("a,b\n0,0\n1,1\n0,2\n1,1\n0,0\n", r"positive=\[\.\.\.\]"),
    ],
)
def test_advice_never_drops_results(read_text, text, advice):
    with pytest.raises(LCMError, match=advice) as refusal:
        read_text(text, classifiers=["a", "b"])
    assert "missing=[" not in str(refusal.value)


def test_no_list_to_copy_holds_an_unrelated_column():
    with pytest.raises(LCMError, match=r"classifiers=\[\.\.\.\].*may be covariates"):
        read_ratings(SITES.assign(urban=np.arange(len(WIDE)) % 2))


@pytest.mark.parametrize(
    "written",
    [["1,234.5", "7"], ["1.234,5", "7"], ["1\u00a0234,5", "7"], ["１２３４.５", "7"]],  # noqa: RUF001
)
def test_grouped_numbers(read_text, written):
    data = read_text(f'a,b,dose\n0,1,"{written[0]}"\n1,1,{written[1]}\n', classifiers=["a", "b"])
    assert data.columns["dose"].tolist() == [1234.5, 7]


STUDIES = "study,TP,FP,FN,TN\nAdams 2001,10,2,3,40\nBaker 2005,20,1,0,9\n"


@pytest.mark.parametrize("cells", [{"TP": (1, 1), "FP": (1, 0), "FN": (0, 1), "TN": (0, 0)}, ["tn", "fn", "fp", "tp"]])
def test_a_row_for_each_study(read_text, cells):
    data = read_text(STUDIES, cells=cells, classifiers=["scan", "biopsy"])
    assert data.crosstab("study").to_numpy().tolist() == [[40, 9], [3, 0], [2, 1], [10, 20]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (STUDIES, {}, r"cells=\['TP', 'FP', 'FN', 'TN'\]"),
        (STUDIES, {"cells": {"TP": (1, 1, 1)}}, "a 0 or a 1 for each"),
        (STUDIES + "Gesamt,30,3,3,49\n", {"cells": ["TP", "FP", "FN", "TN"]}, r"skip_rows=\[4\]"),
        (STUDIES + "Clark 2009,1,,3,4\n", {"cells": ["TP", "FP", "FN", "TN"]}, "'FP', row 4, is blank"),
    ],
)
def test_refused_studies(read_text, text, options, message):
    with pytest.raises(LCMError, match=message):
        read_text(text, **options)
