"""The notebooks run, and are committed with their outputs."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_is_committed_with_clean_outputs(path):
    notebook = nbformat.read(path, 4)
    assert figures(notebook)
    assert all(output.output_type == "execute_result" for output in outputs(notebook))
    assert not re.search(r"site-packages|/home/|/tmp/|/work/", path.read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.notebooks
@each_notebook
def test_runs_and_shows_each_figure_once(path, tmp_path):
    notebook = nbformat.read(path, 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    assert figures(notebook) == sum(
        cell.source.count("lcm.plot_") for cell in notebook.cells if cell.cell_type == "code"
    )
