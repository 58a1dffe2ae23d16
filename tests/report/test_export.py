"""Tables leave as CSV, Markdown and LaTeX with text still text."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayeslcm as lcm
from bayeslcm.results import Check, Checks, table

NAMES = ["=ELISA(1)", "<b>a|b</b>", "[Kultur] $ä_1 %", "-1"]
TABLE = table(
    pd.DataFrame({"@rate": [-0.123456789, 2e-5, np.nan, np.inf]}, pd.Index(NAMES, name="classifier")),
    ["FAILED CHECK: *50%* of\n`cases`."],
)


def exported(result, path):
    lcm.export(result, path)
    return path.read_text("utf-8-sig")


def test_csv_disarms_formulas_and_keeps_numbers(tmp_path):
    assert list(csv.reader(exported(TABLE, tmp_path / "t.csv").splitlines())) == [
        ["classifier", "'@rate"],
        ["'=ELISA(1)", "-0.123456789"],
        ["<b>a|b</b>", "2e-05"],
        ["[Kultur] $ä_1 %", ""],
        ["-1", "inf"],
    ]


def test_markdown(tmp_path):
    assert exported(TABLE, tmp_path / "t.md").splitlines() == [
        "| classifier | @rate |",
        "| :--- | ---: |",
        "| =ELISA(1) | -0.123 |",
        r"| &lt;b&gt;a\|b&lt;/b&gt; | 2e-05 |",
        r"| \[Kultur\] \$ä_1 % |  |",
        "| -1 | inf |",
        "",
        r"FAILED CHECK: \*50%\* of \`cases\`.",
    ]


def test_latex(tmp_path):
    lines = exported(TABLE, tmp_path / "t.TEX").splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[4] == r"=ELISA(1) & $-0.123$ \\"
    assert lines[5].endswith(r"a\textbar{}b\textless{}/b\textgreater{} & $2\times10^{-5}$ \\")
    assert lines[6:8] == [r"{[}Kultur{]} \$ä\_1 \% &  \\", r"-1 & $\infty$ \\"]
    assert r"FAILED CHECK: {*}50\%{*} of" in lines[-1]


def test_checks_are_tables(tmp_path):
    check = Check("pairwise", "fail", "Too alike.", pd.DataFrame({"z": [3.0]}))
    assert exported(check, tmp_path / "t.md").endswith("| 3.000 |\n\npairwise: fail. Too alike.\n")
    assert exported(Checks([check]), tmp_path / "t.csv") == "check,status,message\npairwise,fail,Too alike.\n"


@pytest.mark.parametrize(("result", "name", "message"), [(TABLE, "t.xlsx", "'.csv', '.md'"), (3, "t.csv", "a table")])
def test_refusals_write_nothing(tmp_path, result, name, message):
    with pytest.raises(lcm.LCMError, match=message):
        lcm.export(result, tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_export_does_not_import_the_report(tmp_path):
    code = (
        "import sys, pandas, bayeslcm; bayeslcm.export(pandas.DataFrame({'a': [1]}), 't.csv');"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
