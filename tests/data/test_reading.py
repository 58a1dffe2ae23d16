import numpy as np
import pandas as pd
import pytest

from bayeslcm import limits
from bayeslcm.data.reading import read_ratings
from bayeslcm.errors import LCMError

AB = {"classifiers": ["a", "b"]}
LONG = {"item": "i", "rater": "r", "label": "l"}
PANEL = {"person": "p", "wave": "w", "classifiers": ["x", "y"]}


def rows(data):
    return data.patterns.dense(len(data.classifiers))[data.pattern].tolist()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b\nYes,NO\n n ,y\n", {}),
        ("a,b\n+,−\n-,+\n", {}),
        ('a,b,s\n1,0,"x;\ny, z"\n0,1,"u;v"\n', AB),
        ("sep=;\na;b\n1,00;0\n0;1\n", {}),
        ("Survey, spring\nLab A, B\n\na;b;\n1,0;0,0;\n;;\n  \n0,0;1,0;\n", {}),
        ("Survey\nDate,2020\n,a,b\n7,1,0\n8,0,1", AB),
        ("x,y\na,b\n1,0\n0,1\n", {"header": 2}),
        ("a:b\r1:0\r0:1\r", {"separator": ":"}),
        ("a,b\n1,0\n0,1\n".encode("utf-16"), {"encoding": "utf-16"}),
        ("a,b\n1,2\n2,1\n", {"positive": 1}),
        ("a,b\n0,1\n1,0\n", {"positive": 0}),
        ("a,b\nReactive,clear\nclear,reactive\n", {"positive": "reactive"}),
        ("a,b\nsome,none\nnone,some\n", {"positive": "some"}),
        ("a,b\n1,-\n-,1\n", {"negative": "-"}),
        ("a,b\nhigh,0\nlow,1\n", {"positive": ["high", 1], "negative": ["low", 0]}),
    ],
)
def test_ways_to_write_two_cases(read_text, text, options):
    data = read_text(text, **options)
    assert (data.classifiers, rows(data)) == (("a", "b"), [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows"),
        ("a,b\n", {}, "no rows"),
        ("0,1\n1,0\n", {}, "holds results.*header=False"),
        ("a,a\n0,1\n", {}, "More than one column is named 'a'"),
        ("a,b\n0,1\n1\n", {}, "Row 3 has 1 cells"),
        ("a,b\n0,1\n1,0,1\n0,0\n", AB, "Row 3 has 3 cells"),
        ('a,b\n0,1\n1,"0\n', {}, "Cannot read"),
        ('a,b,s\n0,1,x\n1,0,"\n1,1,"\n', AB, "Row 3 has a quotation mark"),
        pytest.param("a," * 90_000 + "b\n", {}, "90,001 columns are past", id="too wide"),
        ("a,b\n0,1\n", {"classifiers": ["a", "c"]}, "no column 'c'.*'a', 'b'"),
        ("a,b\n0,1\n", {**AB, "gold": "b"}, "one role"),
        ("a,b\n0,1\n", {**AB, "keep": ["b"]}, "one role"),
        ("a,b\n?,\n,NA\n", AB, "no result at all for 'a', 'b'"),
        ("a,b,g\n0,1,1\n", {"gold": "g", "gold_sampling": "random"}, "'by_class' or None"),
        ("a,b\n0,1\n", {"gold_sampling": "by_class"}, "gold="),
        ("p,w,x,y\n1,01/02/2020,0,0\n1,01/03/2020,1,1\n", PANEL, "dayfirst=True"),
        ("a,b\n0,+\n-,-\n1,+\n", AB, "'a', row 3.*negative or not done"),
        ("a,b\nyes,none\nnone,yes\n", AB, "negative or not done"),
        ("a,b\n0,1\n1,0\n", {"positive": 2}, "occurs nowhere"),
        ("a,b\n1,2\n2,1\n0,1\n", {"positive": 2}, "'a', row 4, holds '0'"),
        ("a,b\n1,yes\n2,no\n", {**AB, "positive": 2}, "'b', row 2, holds 'yes'"),
        ("a,b\n0,1\n", {"positive": 1, "missing": [1]}, "only one of"),
        ("a,b,g\n0,1,0\n1,1,2\n", {"gold": "g"}, "'g', row 3"),
        ("a,b,isMale\n0,1,0\n", {}, r"'isMale'.*classifiers=\['a', 'b'\]"),
        ("a,b,Weight\n0,1,2\n", AB, r"weights.*keep=\['Weight'\]"),
        ("a,b,n\n0,1,20\n", AB, "count='n'"),
        ("a,b,freq\n0,1,2\n0,1,3\n", {}, "count='freq'"),
        ("a,b,count\n0,1,0\n", {}, "no cases"),
        ("a,b,count\n0,1,-1\n", {}, "row 2.*negative"),
        ("a,b,count\n0,1,\n", {}, "row 2, is blank"),
        ("a,b,count\n0,1,1e30\n", {}, "too many"),
        ("a;b;count\n0;1;1.000\n", {}, "thousands"),
        ("s,a,b,count\nx,0,1,2\nTotal,,,2\n", AB, "totals"),
        ("a,b,count\n0,1,2\n1,1,3\n,,5\n", {}, "total of other rows' counts"),
        ("i,r,l\n1,a,0\n", {"item": "i"}, "item, rater and label"),
        ("i,r,l\n1,a,0\n,a,1\n", LONG, "'i', row 3, is blank"),
        ("i,r,l\n1,a,0\n", {**LONG, "classifiers": ["b"]}, "no rater 'b'"),
        ("i,r,l,g\n1,a,0,0\n1,b,0,1\n", {**LONG, "gold": "g"}, "'g', row 3.*unlike row 2"),
        ("i,r,l,s\n1,a,0,x\n1,b,0,y\n", {**LONG, "keep": ["s"]}, "'s', row 3.*unlike row 2"),
        ("p,w,x,y\n1,1,0,0\n1,1,1,1\n", PANEL, "row 3.*as does row 2"),
    ],
)
def test_refusals(read_text, text, options, message):
    with pytest.raises(LCMError, match=message):
        read_text(text, **options)


def test_limits(read_text, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 3)
    monkeypatch.setattr(limits, "CLASSIFIERS", 2)
    with pytest.raises(LCMError, match="4 rows are past"):
        read_text("a\n0\n1\n0\n1\n")
    with pytest.raises(LCMError, match="3 classifiers are past"):
        read_text("a,b,c\n0,1,1\n")
    with pytest.raises(LCMError, match="3 classifiers are past"):
        read_text("i,r,l\n1,a,0\n1,b,0\n1,c,0\n", **LONG)


def test_empty_rows_stay_but_blank_lines_do_not(read_text):
    data = read_text("a,b,count\n0,1,0\n\n?,NA,2\n,,\n1,1,3\n")
    assert (rows(data), data.count.tolist()) == ([[0, 1], [-1, -1], [1, 1]], [0, 2, 3])


def test_other_columns(read_text):
    data = read_text(
        "a;b;region;dose;code;version;weight\n0;1;NA;1,5;01;1.1;70\n1;1;EU;NA;1;1.10;80\n1;0;;2;2;2;90\n",
        keep=["weight"],
        **AB,
    )
    expected = {
        "region": ["NA", "EU", None],
        "dose": [1.5, np.nan, 2],
        "code": ["01", "1", "2"],
        "version": ["1.1", "1.10", "2"],
        "weight": [70, 80, 90],
    }
    pd.testing.assert_frame_equal(data.columns, pd.DataFrame(expected))


def test_a_stray_word_among_numbers_is_noted(read_text):
    data = read_text("a,b,dose\n0,1,2\n1,1,#DIV/0!\n1,0,3\n", **AB)
    assert data.notes == ("Column 'dose', row 3, holds '#DIV/0!', so the column is kept as text.",)


def test_dataframe_keeps_its_index_and_is_unchanged():
    frame = pd.DataFrame(
        {"a": pd.array([True, None, False]), 7: [1.0, np.nan, 0.0], "z": [0, 1, 1], "s": ["NA", " ", "x"]},
        index=["u", "v", "u"],
    )
    frame.attrs["classifiers"] = ["a", "7", "dropped"]
    before = frame.copy()
    data = read_ratings(frame)
    assert (data.classifiers, data.classifiers_given) == (("a", "7"), True)
    assert rows(data) == [[1, 1], [-1, -1], [0, 0]]
    pd.testing.assert_frame_equal(data.columns, pd.DataFrame({"z": [0, 1, 1], "s": ["NA", None, "x"]}, frame.index))
    pd.testing.assert_frame_equal(frame, before)


def test_many_classifiers_collapse_exactly():
    matrix = np.zeros((300, 150), int)
    matrix[np.arange(300), np.arange(300) % 150] = 1
    data = read_ratings(pd.DataFrame(matrix))
    assert rows(data) == matrix.tolist() and len(data.patterns) == 150


def test_long_ratings(read_text):
    text = "i,r,l,g,site,t\nb,r10,1,,x,1\nb,r2,1,1,x,2\nb,r2,0,1,x,3\na,r2,,,y,4\nc,r10,0,0,y,5\n"
    data = read_text(text, gold="g", **LONG)
    entries = data.patterns.take(data.pattern)
    assert data.classifiers == ("r2", "r10") and data.classifiers_given
    assert entries.lengths.tolist() == [3, 0, 1]
    assert (entries.classifier.tolist(), entries.result.tolist()) == ([0, 0, 1, 1], [0, 1, 1, 0])
    assert data.gold.tolist() == [1, -1, 0]
    assert data.columns.to_dict() == {"site": {"b": "x", "a": "y", "c": "y"}}
    assert "'t' was left out" in repr(data)
    assert rows(read_text(text, classifiers=["r10"], **LONG)) == [[1], [-1], [0]]


def test_long_panel(read_text):
    data = read_text("p,w,x,y,k\n5,10,1,0,3\n5,2,0,,3\n4,2,1,1,2\n", count="k", **PANEL)
    assert data.classifiers == ("x@2", "y@2", "x@10", "y@10")
    assert rows(data) == [[0, -1, 1, 0], [1, 1, -1, -1]]
    assert (data.columns.index.tolist(), data.count.tolist()) == ([5, 4], [3, 2])


@pytest.mark.parametrize(
    ("waves", "names"),
    [
        ([0.25, -1.0], ("x@-1", "x@0.25")),
        (pd.to_datetime(["2021-01-01", "2020-12-01"]), ("x@2020-12-01", "x@2021-01-01")),
        (pd.Categorical(["after", "before"], ["before", "after"], ordered=True), ("x@before", "x@after")),
    ],
)
def test_waves_keep_their_own_order(waves, names):
    data = read_ratings(pd.DataFrame({"p": 1, "w": waves, "x": [1, 0]}), person="p", wave="w")
    assert (data.classifiers, rows(data)) == (names, [[0, 1]])


@pytest.mark.parametrize(
    ("later", "earlier", "options"),
    [
        ("2021-02-01", "2020-12-13", {}),
        ("01/02/2021", "13/12/2020", {}),
        ("2/1/21", "12/13/20", {}),
        ("01.02.2021", "13.12.2020", {}),
        ("1 Feb 2021", "13 Dec 2020", {}),
        ("2021-02-01 00:00:00", "2020-12-13 00:00:00", {}),
    ],
)
def test_dated_waves_in_text(read_text, later, earlier, options):
    data = read_text(f"p,w,x\n1,{later},1\n1,{earlier},0\n", person="p", wave="w", **options)
    assert (data.classifiers, rows(data)) == (("x@2020-12-13", "x@2021-02-01"), [[0, 1]])


@pytest.mark.parametrize(("dayfirst", "first"), [(True, "x@2020-02-03"), (False, "x@2020-01-04")])
def test_dates_that_go_either_way(read_text, dayfirst, first):
    data = read_text("p,w,x\n1,03/02/2020,1\n1,01/04/2020,0\n", person="p", wave="w", dayfirst=dayfirst)
    assert data.classifiers[0] == first


def test_a_blank_wave_stays(read_text):
    long = read_text("p,w,x\n1,1,1\n1,2,\n1,3,0\n", person="p", wave="w")
    wide = read_text("x@1,x@2,x@3\n1,,0\n", classifiers=["x@1", "x@2", "x@3"])
    for data in (long, wide):
        assert (rows(data), data.notes) == ([[1, -1, 0]], ("There is no result at all for 'x@2'.",))


def test_gold_sampling_survives_a_subset(read_text):
    data = read_text("a,b,g\n0,1,1\n1,1,0\n", gold="g", gold_sampling="by_class")
    assert data.subset([True, False]).select(["a"]).gold_sampling == "by_class"


@pytest.mark.parametrize("name", ["WTMEC2YR", "perwt", "pspwght", "_LLCPWT", "PWGTP", "dweight", "PERWT19F", "wt"])
def test_survey_weights_get_a_question(read_text, name):
    text = f"a,b,{name}\n0,1,900\n1,1,12.5\n"
    with pytest.raises(LCMError, match=rf"weights.*keep=\['{name}'\]"):
        read_text(text, **AB)
    assert read_text(text, keep=[name]).cases == 2


@pytest.mark.parametrize("name", ["birth_weight", "weight_kg", "Weight (g)", "growth", "bwt", "BMXWT", "lowtemp"])
def test_other_measurements_get_no_question(read_text, name):
    assert list(read_text(f"a,b,{name}\n0,1,900\n1,1,12.5\n", **AB).columns) == [name]
