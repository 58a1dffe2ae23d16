"""The manual's code runs, and its names and links are real. A block fenced as `py` is not run."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayeslcm as lcm
from bayeslcm.specification import read_analysis, read_study

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Each with the number of lines before it."""
    text = page.read_text("utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    return [(text.count("\n", 0, match.start(1)), match[1]) for match in found]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def name(page):
    return page.stem


@pytest.fixture
def clone(tmp_path):
    """As much of a clone as the commands read."""
    shutil.copytree(ROOT / "models", tmp_path / "models")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_blocks_run(page, request, monkeypatch):
    monkeypatch.chdir(request.getfixturevalue("clone" if page == README else "tmp_path"))
    namespace = {"__name__": "__main__"}
    for before, code in blocks(page, "python"):
        exec(compile("\n" * before + code, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_api_page_lists_exactly_the_exports():
    listed = re.findall(r"^\| `(\w+)` \|", prose(ROOT / "docs" / "api.md"), re.MULTILINE)
    assert sorted(listed) == sorted(lcm.__all__)


def test_the_readme_lists_every_page_and_notebook():
    paths = [*PAGES[1:], *(ROOT / "notebooks").glob("*.ipynb")]
    assert not [path.name for path in paths if f"({path.relative_to(ROOT).as_posix()})" not in prose(README)]


def test_the_readme_leads_from_a_spreadsheet_to_a_report(clone):
    (command,) = (code for _, code in blocks(README, "sh") if code.startswith("uv run bayeslcm fit"))
    program = [sys.executable, "-c", "from bayeslcm.cli import main; main()"]
    subprocess.run([*program, *shlex.split(command)[3:]], cwd=clone, check=True)
    assert "mantoux" in (clone / "results" / "report.html").read_text("utf-8")


def test_the_specifications_are_valid(clone):
    (_, analysis), (_, study) = blocks(ROOT / "docs" / "command-line.md", "toml")
    (path := clone / "specification.toml").write_text(analysis)
    found = read_analysis(path)
    assert lcm.identifiability(found.model, found.data).passed
    path.write_text(study)
    for arguments in read_study(path).values():
        assert not lcm.simulation_study(**arguments | {"replicates": 2})["failed"].any()
