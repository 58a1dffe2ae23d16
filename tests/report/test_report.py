"""The report says what is true of its fit, and opens cleanly in a browser."""

import html
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayeslcm as lcm

ODD_NAMES = Path(__file__).parents[1] / "data" / "inputs" / "odd-names.csv"
LINK = lcm.Link(true_given_latent_negative=0.05, false_given_latent_positive=0.1)
MARKUP = "<script>document.title = 'ran'</script> {{ 1 + 1 }}"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def fit(model, data, **options):
    return lcm.fit(model, data, **{"draws": 400, "random_seed": 1, "progressbar": False} | options)


@cache
def example(name):
    return fit(*lcm.example(name), retries=0 if name == "jury_simulated" else 3)  # its retries are slow


def simulated(sensitivity, n=600):
    truth = {"prevalence": 0.4, "sensitivity": sensitivity, "specificity": sensitivity}
    return lcm.simulate(lcm.Model(), truth, n, link=LINK, random_seed=1)


@pytest.fixture
def report(tmp_path):
    """Writes a report, and returns the text of each of its parts by id."""

    def write(idata, **options):
        lcm.write_report(idata, path := tmp_path / "report.html", **options)
        assert path.stat().st_size < 3_000_000
        parts = re.findall(r'<(section|aside) id="(\w+)".*?>(.*?)</\1>', path.read_text("utf-8"), re.DOTALL)
        return {name: " ".join(html.unescape(re.sub("<.*?>", " ", body)).split()) for _, name, body in parts}

    return write


def test_a_sound_fit(report):
    idata = example("hui_walter_1980")
    parts = report(idata, target="Tuberculosis infection", ci_prob=0.9)
    sections = "findings accuracy data model target priors estimates invalidity checks methods versions"
    assert " ".join(parts) == f"warn {sections}" and "cannot test the model" in parts["warn"]
    median, lower, upper = lcm.error_rates(idata, ci_prob=0.9).loc["tine", "sensitivity"].iloc[:3]
    assert f"'tine' has sensitivity {median:.1%} ({lower:.1%} to {upper:.1%})" in parts["findings"]
    assert f"{median:.3f} ({lower:.3f} to {upper:.3f})" in parts["estimates"]
    assert "0 0 528 367" in parts["data"]
    assert "sensitivity all Beta(2, 1) default" in parts["priors"]
    for phrase in ("1,877 cases", "Tuberculosis infection", "nutpie", "4 chains of 400 draws", "90% equal-tailed"):
        assert phrase in parts["methods"]
    assert "failed" not in parts["methods"] + parts["findings"]
    assert "random seed 1." in parts["versions"]


def test_a_loaded_fit_gives_the_same_report(tmp_path):
    lcm.save(example("hearing"), tmp_path / "fit.nc")
    for name, idata in (("a", example("hearing")), ("b", lcm.load(tmp_path / "fit.nc"))):
        lcm.write_report(idata, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_failed_checks_come_first_and_mark_the_rest(report):
    parts = report(fit(lcm.Model(), lcm.example("dentistry")[1], draws=10, retries=0))
    assert next(iter(parts)) == "fail"
    assert "did not converge" in parts["fail"] and "did not converge" in parts["methods"]
    assert "failed: convergence, pairwise" in parts["findings"]
    assert "Failed check: convergence, pairwise" in parts["estimates"]


def test_priors_that_decide_are_named(report):
    idata = example("strongyloides")
    parts = report(idata, sensitivity=lcm.prior_sensitivity(idata, {"rare": {"prevalence": 0.3}}, progressbar=False))
    assert "rest on their priors: 'prevalence'" in parts["findings"] and "rest on their priors" in parts["methods"]
    assert "1 alternative scenario, these estimates moved: 'prevalence'" in parts["findings"]
    assert "specificity stool Beta(71.25, 3.75) given" in parts["priors"]
    assert "rare" in parts["sensitivity"]


@pytest.mark.parametrize(
    ("name", "section", "phrase"),
    [
        ("covid_antibody", "estimates", "error rates by week"),
        ("dentistry", "estimates", "loading"),
        ("hiv", "model", "covary"),
        ("jury_simulated", "estimates", "by judge_evidence"),
    ],
)
def test_variants(report, name, section, phrase):
    assert phrase in report(example(name))[section]


def test_a_comparison_and_a_link(report):
    data = lcm.read_ratings(simulated([0.8] * 4))
    fits = {"mixture": fit(lcm.Model(lcm.FiniteMixture()), data), "plain": fit(lcm.Model(), data)}
    comparison = lcm.compare(fits)
    parts = report(fits["mixture"], comparison=comparison, link=LINK, description="SIMULATED cases.")
    assert f"'{comparison.index[0]}' predicts left-out cases best" in parts["findings"]
    true = lcm.true_accuracy(fits["mixture"], LINK).loc[("test1", "sensitivity"), "true"]
    assert f"Against the truth, 'test1' has sensitivity {true:.1%}" in parts["findings"]
    assert "understates" not in parts["findings"] and "optimism" not in parts["invalidity"]
    assert "Truly negative, among the positive latent class 0.100" in parts["invalidity"]
    assert "SIMULATED cases." in parts["methods"]


def test_a_classifier_worse_than_chance(report):
    findings = report(fit(lcm.Model(), lcm.read_ratings(simulated([0.9, 0.9, 0.9, 0.2]))))["findings"]
    assert "Worse than chance: 'test4'." in findings
    assert "of a classifier that is better than chance" in findings


@pytest.mark.parametrize(
    ("gold", "phrase"), [(None, "By the gold-standard"), ("indicator", "model estimates"), ("latent", "by assumption")]
)
def test_gold_cases(report, gold, phrase):
    cases = simulated([0.8] * 3)
    cases["V"] = cases["V"].where(cases.index < 150)
    parts = report(fit(lcm.Model(gold=gold), lcm.read_ratings(cases, gold="V")))
    assert phrase in parts["findings"]
    assert "150 cases have a gold standard" in parts["data"]


def test_a_panel_with_populations_and_an_unusable_gold_column(report):
    truth = {"prevalence": {"x": 0.2, "y": 0.6}, "sensitivity": 0.9, "specificity": 0.9, "transition": [0.2, 0.8] * 2}
    model = lcm.Model(lcm.Markov(), population="site")
    cases = lcm.simulate(model, truth, 1000, classifiers=[*"abcd"], random_seed=1)
    parts = report(fit(model, lcm.read_ratings(cases, gold="V@a")))
    assert re.search(r"at wave 'a' and .* at wave 'd'", parts["findings"])
    assert "not used" in parts["data"]
    assert "flow[b, negative, positive]" in parts["estimates"]


def test_200_raters(report):
    rng = np.random.default_rng(1)
    item, truth = np.repeat(np.arange(800), 6), rng.random(800) < 0.5
    labels = {"item": item, "rater": rng.permutation(4800) % 200, "label": truth[item] ^ (rng.random(4800) < 0.15)}
    data = lcm.read_ratings(pd.DataFrame(labels), item="item", rater="rater", label="label")
    parts = report(fit(lcm.Model(), data, draws=100, retries=0))
    assert "of the 200 classifiers runs from" in parts["findings"]
    assert "40 classifiers with the most results" in parts["estimates"]
    assert parts["invalidity"].count("False positive") == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [({"idata": 3}, "result of fit"), ({"title": 3}, "text"), ({"sensitivity": 3}, "prior_sensitivity"),
     ({"comparison": pd.DataFrame()}, "compare"), ({"link": 0.1}, "Link"), ({"ci_prob": 95}, "ci_prob")],
)  # fmt: skip
def test_a_refusal_leaves_the_old_report(tmp_path, options, message):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(lcm.LCMError, match=message):
        lcm.write_report(**{"idata": example("hearing"), "path": path} | options)
    assert [part.read_text() for part in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.mark.parametrize("odd", [False, True])
def test_opens_in_chromium(browser, tmp_path, odd):
    idata = fit(lcm.Model(), lcm.read_ratings(ODD_NAMES)) if odd else example("covid_antibody")
    lcm.write_report(idata, path := tmp_path / "report.html", title=MARKUP, target=MARKUP, source=MARKUP)
    page, complaints, requests = browser.new_page(viewport={"width": 375, "height": 700}), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.locator("script, b").count() == 0
    assert page.evaluate("document.images.length > 2 && [...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    for name in idata["posterior"]["classifier"].to_numpy():
        assert name in page.inner_text("#estimates")
