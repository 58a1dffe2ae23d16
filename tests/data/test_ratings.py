import pytest

from bayeslcm.errors import LCMError


@pytest.fixture
def data(read_text):
    text = "<s>,a,b,c,g,count\nx,0,1,1,1,2\nx,1,,1,,3\ny,0,1,1,0,4\n,1,0,1,1,1\ny,0,0,0,0,0\n"
    return read_text(text, gold="g", keep=["<s>"])


def test_summary(data):
    summary = data.summary()
    assert summary.attrs == {"cases": 10, "patterns": 3}
    assert summary[["missing", "positives"]].to_numpy().tolist() == [[0, 4], [3, 6], [0, 10]]
    assert summary.flag.tolist() == ["", "", "always positive"]
    assert "10 cases, 3 classifiers, 3 patterns" in repr(data)
    assert "&lt;s&gt;" in data._repr_html_()


def test_crosstabs(data):
    assert data.crosstab().loc[("1", "missing", "1"), "count"] == 3
    split = data.crosstab("<s>")
    assert split.loc[("0", "1", "1"), ["x", "y"]].tolist() == [2, 4]
    assert split.to_numpy().sum() == 10
    assert data.pair_table("a", "b").to_numpy().tolist() == [[0, 6, 0], [1, 0, 3], [0, 0, 0]]


def test_repeats_are_shared_in_a_pair_table(read_text):
    data = read_text("i,r,l\n1,a,0\n1,a,1\n1,b,1\n", item="i", rater="r", label="l")
    assert data.pair_table("a", "b")["1"].tolist() == [0.5, 0.5, 0]
    assert data.summary()[["cases", "results"]].to_numpy().tolist() == [[1, 2], [1, 1]]
    with pytest.raises(LCMError, match="pair_table"):
        data.crosstab()


def test_select_reorders_and_merges_patterns(data):
    chosen = data.select(["c", "a"])
    assert chosen.patterns.dense(2).tolist() == [[0, 0], [1, 0], [1, 1]]
    assert chosen.pattern.tolist() == [1, 2, 1, 2, 0]
    with pytest.raises(LCMError, match="'d'"):
        data.select(["d"])


def test_subset(data):
    part = data.subset(data.columns["<s>"] == "x")
    assert part.patterns.dense(3)[part.pattern].tolist() == [[0, 1, 1], [1, -1, 1]]
    assert (len(part.patterns), part.cases, part.gold.tolist(), part.columns.index.tolist()) == (2, 5, [1, -1], [0, 1])
    with pytest.raises(LCMError, match="True or False"):
        data.subset([0, 1])
