"""Set published values beside ours: python docs/validate.py [FOLDER].

Prints the table of validation.md and the gold-standard comparisons of invalidity.md. FOLDER holds the data that the
project does not ship; with it the tables are complete, and replace those in the two pages.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayeslcm as lcm

HERE = Path(__file__).parent
DRAWS = ("chain", "draw")
# Alpha and beta of each classifier against the gold standard, from Tables 2 and 3 of Spencer (2009).
GOLD = {"hearing": [0.401, 0.336, 0.360, 0.375, 0.537, 0.249], "grades": [0.029, 0.262, 0.018, 0.590, 0.029, 0.250]}

Row = tuple[str, str, str, str, Any]  # data, quantity, kind of reference, its values as printed, ours


def fit(model: lcm.Model, data: lcm.Ratings) -> Any:
    return lcm.fit(model, data, random_seed=1, progressbar=False)


def maximum(data: lcm.Ratings, *variant: Any, **options: Any) -> Any:
    return lcm.fit_ml(lcm.Model(*variant, **options), data, random_seed=1)


def joined(dataset: Any, *names: str) -> np.ndarray:
    return np.concatenate([np.ravel(dataset[name]) for name in names])


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *(f"| {' | '.join(r)} |" for r in rows)])


def shipped() -> Iterator[Row]:
    found, names = maximum(lcm.example("hui_walter_1980")[1], population="population"), ("alpha", "beta")
    for what, part, rates, prevalences in (
        ("ML", found.estimates, ".0067 .0159 .0339 .0312", ".0268 .7168"),
        ("Standard errors of", found.standard_errors, ".0038 .0056 .0069 .0062", ".0071 .0128"),
    ):
        yield "Tuberculin", f"{what} α, β", "Published", rates, joined(part, *names)
        yield "Tuberculin", f"{what} prevalences", "Published", prevalences, part["population_prevalence"]

    medians = fit(*lcm.example("strongyloides")).posterior.dataset.median(DRAWS)
    ours = joined(medians, "prevalence", "sensitivity", "specificity")
    yield "Strongyloides", "Median prevalence, Se, Sp", "Refit (JAGS)", ".773 .305 .887 .960 .695", ours

    idata = fit(*lcm.example("covid_antibody"))
    overall, weekly = lcm.error_rates(idata)["median"], lcm.error_rates(idata, by="week")["median"]
    yield "COVID-19", "Median PCR Se, Sp", "Published", ".68 .99", overall["pcr"][["sensitivity", "specificity"]]
    yield "COVID-19", "Median antibody Se by week", "Published", ".32 .75 .93", weekly[:, "antibody", "sensitivity"]

    data = lcm.example("dentistry")[1]
    yield "Dentistry", "BIC, independent", "Published", "15021.64", maximum(data).bic
    found = maximum(data, lcm.RandomEffects("shared"))
    yield "Dentistry", "LL, one loading", "Published", "-7422.782", found.log_likelihood
    for what, names, values in (
        ("prevalence, loading", ("prevalence", "loading"), ".179 .704"),
        ("Se", ("sensitivity",), ".402 .646 .624 .418 .856"),
        ("α", ("alpha",), ".019 .129 .020 .056 .331"),
    ):
        yield "Dentistry", f"ML {what}, one loading", "Published", values, joined(found.estimates, *names)
    found = maximum(data, lcm.RandomEffects("by_classifier"))
    yield "Dentistry", "BIC, a loading per dentist", "Published", "14949.37", found.bic
    for what, variant, value in (
        ("a loading per class", lcm.RandomEffects("by_class"), "-7421.832"),
        ("finite mixture", lcm.FiniteMixture(), "-7427.0025"),
    ):
        yield "Dentistry", f"LL, {what}", "Refit", value, maximum(data, variant).log_likelihood

    data = lcm.example("hiv")[1]
    found = maximum(data)
    ours = joined(found.estimates, "prevalence", "sensitivity")
    yield "HIV", "ML prevalence, Se", "Published", ".5401 1.0000 .5710 .9129 1.0000", ours
    yield "HIV", "ML Sp", "Published", ".9703 .9644 1.0000 .9195", found.estimates["specificity"]
    ours = [found.g2, maximum(data, lcm.LogLinear(["U:ria_p24:ria_gp120"])).g2]
    yield "HIV", "G², independent and with one association", "Published", "16.227 3.056", ours

    yield "Carcinoma", "LL", "Published", "-317.257", maximum(lcm.example("carcinoma")[1]).log_likelihood
    for name, values in (("hearing", ".129 .133 .312 .159 .238 .102"), ("grades", ".025 .012 .032 .021 .451 .012")):
        ours = joined(maximum(lcm.example(name)[1]).estimates, "alpha", "beta")
        yield f"{name.capitalize()} (reconstructed)", "ML α, β", "Published", values, ours


def crowd(folder: Path, name: str) -> tuple[pd.DataFrame, Any]:
    """The ratings, and a fit that never saw their gold labels."""
    frame = pd.read_csv(folder / f"crowd_{name}.csv")
    data = lcm.read_ratings(frame.drop(columns="gold"), item="item", rater="rater", label="label")
    return frame, fit(lcm.Model(), data)


def not_shipped(folder: Path) -> Iterator[Row]:
    frame = pd.read_csv(folder / "cheating.csv")
    plain = maximum(lcm.read_ratings(frame, keep=["gpa"]))
    graded = maximum(lcm.read_ratings(frame.dropna(), keep=["gpa"]), covariates={"prevalence": "gpa"})
    ours = [plain.log_likelihood, graded.log_likelihood]
    yield "Cheating", "LL, without and with a covariate", "Published", "-440.027 -429.638", ours

    found = maximum(lcm.read_ratings(folder / "caps_symptoms.csv"))
    yield "Infant symptoms", "BIC, with missing results", "Published", "10123.81", found.bic

    data = lcm.read_ratings(folder / "psid_long.csv", person="id", wave="wave", classifiers=["fertility", "employment"])
    found = maximum(data, lcm.Markov(homogeneous=False))
    yield "PSID", "LL, AIC, Markov", "Published", "-6900.447 13834.89", [found.log_likelihood, found.aic]

    for title, name, value in (("Bluebirds", "bluebirds", ".889"), ("RTE", "rte", ".9275")):
        frame, idata = crowd(folder, name)
        called = lcm.predict(idata)["probability"] > 0.5
        accuracy = (called == frame.groupby("item")["gold"].first()[called.index]).mean()
        yield title, "Accuracy against gold", "Published (another method)", value, accuracy


def validation(rows: Iterable[Row]) -> str:
    """Ours are printed to the reference's decimals."""

    def cells(data: str, quantity: str, kind: str, printed: str, ours: Any) -> list[str]:
        pairs = list(zip(printed.split(), np.ravel(ours), strict=True))
        shown = [f"{value:.{len(text.partition('.')[2])}f}".removeprefix("0") for text, value in pairs]
        return [data, quantity, kind, ", ".join(printed.split()), ", ".join(shown)]

    return markdown(["Data", "Quantity", "Reference", "Its values", "Obtained"], (cells(*row) for row in rows))


def against_gold(idata: Any, gold: Any) -> pd.DataFrame:
    """The default table, with how far each gold rate lies above (+) or below (-) the interval on the true rate."""
    found = pd.DataFrame(lcm.invalidity(idata)).assign(gold=gold)
    latent = lcm.error_rates(idata).loc[found.index]
    return found.assign(
        miss=found["gold"] - found["gold"].clip(found["true_rate_lower"], found["true_rate_upper"]),
        latent_holds=found["gold"].between(latent["lower"].to_numpy(), latent["upper"].to_numpy()),
    )


def listed(found: pd.DataFrame, first: str) -> str:
    header = [first, "Rate", "Latent", "Interval on the true rate", "Gold", "Missed by"]
    rows = (
        [
            name, {"alpha": "α", "beta": "β"}[error], f"{row['latent_rate']:.3f}",
            f"{row['true_rate_lower']:.3f} to {row['true_rate_upper']:.3f}", f"{row['gold']:.3f}",
            f"{row['miss']:+.3f}" if row["miss"] else "0",
        ]
        for (name, error), row in found.iterrows()
    )  # fmt: skip
    return markdown(header, rows)


def summary(found: pd.DataFrame) -> str:
    width = (found["true_rate_upper"] - found["true_rate_lower"]).median()
    return (
        f"The default intervals hold {(found['miss'] == 0).sum()} of the {len(found)} gold rates, at a median width of "
        f"{width:.2f}.\nThe latent rates' own 95% intervals hold {found['latent_holds'].sum()}.\nThe latent median is "
        f"below the gold rate in {(found['latent_rate'] < found['gold']).sum()}."
    )


def spencer() -> str:
    parts = [
        against_gold(fit(*lcm.example(name)), gold).rename(f"{name}, {{}}".format, level="classifier")
        for name, gold in GOLD.items()
    ]
    return f"{summary(pd.concat(parts))}\n\n{listed(pd.concat(parts), 'Classifier')}"


def bluebirds(folder: Path) -> str:
    frame, idata = crowd(folder, "bluebirds")
    frame = frame.assign(
        classifier=frame["rater"].astype(str),
        error=frame["gold"].map({0: "alpha", 1: "beta"}),
        wrong=frame["label"] != frame["gold"],
    )
    found = against_gold(idata, frame.groupby(["classifier", "error"])["wrong"].mean())
    missed = found[found["miss"] != 0]
    failed = f"\nThe fit fails the `{found['failed_checks'].iloc[0]}` check." if "failed_checks" in found else ""
    return summary(found) + failed + "\n\n" + (listed(missed, "Rater") if len(missed) else "No gold rate is missed.")


def write(page: str, name: str, text: str) -> None:
    path, (begin, end) = HERE / page, (f"<!-- {name} -->", f"<!-- /{name} -->")
    path.write_text(
        re.sub(f"(?s){begin}.*{end}", lambda _: f"{begin}\n{text}\n{end}", path.read_text("utf-8")), "utf-8"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    sections = [
        ("validation.md", "validation", validation([*shipped(), *(not_shipped(folder) if folder else ())])),
        ("invalidity.md", "spencer", spencer()),
        *([("invalidity.md", "bluebirds", bluebirds(folder))] if folder else []),
    ]
    for page, name, text in sections:
        print(text, end="\n\n")
        if folder:
            write(page, name, text)
