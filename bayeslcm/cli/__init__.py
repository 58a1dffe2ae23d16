"""The command line. Commands import what they need when they run, so that --help is instant."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bayeslcm.cli.advice import as_options
from bayeslcm.errors import LCMError

app = typer.Typer(
    help="Error rates of binary classifiers without a gold standard, with credible intervals on their invalidity.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _text(help: str, metavar: str = "COL") -> Any:
    return typer.Option(help=help, metavar=metavar)


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help, show_default=False)


def _given(context: typer.Context) -> dict[str, Any]:
    """The options that were not left out."""
    params = {name: value for name, value in context.params.items() if value is not None and value not in ((), [])}
    return {name: value for name, value in params.items() if value is not False or name == "dayfirst"}


Seed = Annotated[int | None, typer.Option(help="The same seed gives the same result.")]
Sampler = Annotated[str | None, _text("pymc is slower, and uses none of our compiled code.", "compiled|pymc")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Out = Annotated[Path | None, _text("Write the tables, the posterior and report.html here.", "DIR")]
By = Annotated[str | None, _text("Give the tables by these populations or covariates.", "A,B")]
Target = Annotated[str | None, _text("Your definition of the target condition, for the report.", "TEXT")]
Workers = Annotated[int | None, typer.Option(help="Local threads; by default one for each core.")]
Scheduler = Annotated[str | None, _text("Run on the Dask cluster at this address.", "ADDRESS")]
Pairs = Annotated[str | None, _text("For covariance: the pairs.", "A:B,C:D")]
Terms = Annotated[str | None, _text("For log-linear: the terms.", "U:X,A:B")]
Compare = Annotated[str | None, _text("Other variants, or covariates as in sensitivity=age, to compare.", "A,B")]
Priors = Annotated[bool, _flag("--prior-sensitivity", "Try other priors.")]
Dependence = Annotated[bool, _flag("--dependence-sensitivity", "Try other models of dependence.")]
LeaveOut = Annotated[str | None, _text("Refit without each classifier, population, or both.", "classifier,population")]
Predict = Annotated[bool, _flag("--predict", "Give each case's probability of being positive.")]
NewCases = Annotated[Path | None, _text("Give the probabilities of the cases in another file.", "FILE")]
Contrast = Annotated[str | None, _text("Compare the levels of these populations or covariates.", "A,B")]
CiProb = Annotated[float | None, _text("The probability in each interval; 0.95 by default.", "P")]
Hdi = Annotated[bool, _flag("--hdi", "Give highest-density intervals for the latent estimates.")]


@app.command()
def example(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Leave out to list them.")] = None,
    compare: Compare = None,
    prior_sensitivity: Priors = False,
    dependence_sensitivity: Dependence = False,
    leave_out: LeaveOut = None,
    predict: Predict = False,
    new_cases: NewCases = None,
    contrast: Contrast = None,
    ci_prob: CiProb = None,
    hdi: Hdi = False,
    pairs: Pairs = None,
    terms: Terms = None,
    by: By = None,
    sampler: Sampler = None,
    seed: Seed = None,
    json: Json = False,
    out: Out = None,
) -> None:
    """Run an analysis that ships with bayeslcm."""
    from bayeslcm.cli import analyses

    analyses.example(name, _given(context))


@app.command()
def fit(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A data file, or a .toml specification.")],
    classifiers: Annotated[str | None, _text("The columns of results.", "A,B,C")] = None,
    count: Annotated[str | None, _text("The number of cases in each row.")] = None,
    cells: Annotated[str | None, _text("A row for each study: its columns of counts.", "TP,FP,FN,TN")] = None,
    gold: Annotated[str | None, _text("The true class, where known.")] = None,
    gold_positive: Annotated[str | None, _text("The gold's own code for positive.", "VALUE")] = None,
    gold_sampling: Annotated[str | None, _text("Verified cases were chosen by their true class.", "by_class")] = None,
    positive: Annotated[str | None, _text("The codes of a positive result.", "VALUE")] = None,
    negative: Annotated[str | None, _text("The codes of a negative result.", "VALUE")] = None,
    missing: Annotated[str | None, _text("More codes of a missing value.", "A,B")] = None,
    missing_results: Annotated[str | None, _text("The same, for results and gold only.", "A,B")] = None,
    abstain: Annotated[str | None, _text("The code for the other result of a one-way classifier.", "VALUE")] = None,
    no_abstain: Annotated[bool, _flag("--no-abstain", "The gaps of one-way classifiers are truly missing.")] = False,
    item: Annotated[str | None, _text("Long data: the case.")] = None,
    rater: Annotated[str | None, _text("Long data: the classifier.")] = None,
    label: Annotated[str | None, _text("Long data: the result.")] = None,
    person: Annotated[str | None, _text("A long panel: the case.")] = None,
    wave: Annotated[str | None, _text("A long panel: the wave.")] = None,
    dayfirst: Annotated[bool | None, _flag("--dayfirst/--monthfirst", "How to read a wave like 01/02/2020.")] = None,
    keep: Annotated[str | None, _text("Columns that are not classifiers.", "A,B")] = None,
    merge_labels: Annotated[str | None, _text("Columns in which North and NORTH are one.", "A,B")] = None,
    exact_labels: Annotated[str | None, _text("Columns in which they differ.", "A,B")] = None,
    sheet: Annotated[str | None, _text("The sheet of a workbook.", "NAME")] = None,
    header: Annotated[int | None, _text("The row of column names, from 1.", "ROW")] = None,
    no_header: Annotated[bool, _flag("--no-header", "The file has no row of column names.")] = False,
    skip_rows: Annotated[str | None, _text("Rows that are not data, from 1.", "2,40")] = None,
    separator: Annotated[str | None, _text("The character between cells.", "CHAR")] = None,
    encoding: Annotated[str | None, _text("The encoding of a text file.", "NAME")] = None,
    population: Annotated[str | None, _text("Columns whose levels each get a prevalence.", "A,B")] = None,
    covariates: Annotated[
        list[str] | None, _text("On prevalence, sensitivity or specificity; may be repeated.", "prevalence=FORMULA")
    ] = None,
    variant: Annotated[
        str | None, _text("independent, covariance, random-effects, finite-mixture, log-linear or markov.", "NAME")
    ] = None,
    pairs: Pairs = None,
    terms: Terms = None,
    gold_mode: Annotated[str | None, _text("Put the gold standard in the model.", "indicator|latent")] = None,
    repeats: Annotated[str | None, _text("How a rater's repeats on an item relate.", "correlated|independent")] = None,
    draws: Annotated[int | None, typer.Option(help="Draws in each of the four chains.")] = None,
    sampler: Sampler = None,
    allow_unidentified: Annotated[bool, _flag("--allow-unidentified", "Sample an unidentified model.")] = False,
    compare: Compare = None,
    prior_sensitivity: Priors = False,
    dependence_sensitivity: Dependence = False,
    leave_out: LeaveOut = None,
    predict: Predict = False,
    new_cases: NewCases = None,
    contrast: Contrast = None,
    ci_prob: CiProb = None,
    hdi: Hdi = False,
    target: Target = None,
    by: By = None,
    seed: Seed = None,
    json: Json = False,
    out: Out = None,
) -> None:
    """Fit a model and print the error rates and their invalidity."""
    from bayeslcm.cli import analyses

    analyses.fit_file(file, _given(context))


@app.command()
def report(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A saved fit, such as posterior.nc.")],
    compare: Compare = None,
    prior_sensitivity: Priors = False,
    dependence_sensitivity: Dependence = False,
    leave_out: LeaveOut = None,
    predict: Predict = False,
    new_cases: NewCases = None,
    contrast: Contrast = None,
    ci_prob: CiProb = None,
    hdi: Hdi = False,
    pairs: Pairs = None,
    terms: Terms = None,
    target: Target = None,
    by: By = None,
    json: Json = False,
    out: Out = None,
) -> None:
    """Print the tables of a saved fit, and with --out write its report, without fitting it again."""
    from bayeslcm.cli import analyses

    analyses.saved(file, _given(context))


@app.command()
def study(
    file: Annotated[str, typer.Argument(help="A .toml specification, or meekins_toth.")],
    out: Annotated[Path, _text("Where results go. Run the same command again to resume.", "DIR")],
    model: Annotated[str | None, _text("Run only this one of the specification's models.", "NAME")] = None,
    replicates: Annotated[int | None, typer.Option(help="Instead of the specification's.")] = None,
    seed: Seed = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a simulation study."""
    from bayeslcm.cli import studies

    studies.study(file, out, model, scheduler, {"replicates": replicates, "random_seed": seed, "workers": workers})


@app.command()
def calibrate(
    replicates: Annotated[int, typer.Option(help="For each variant.")] = 300,
    seed: Seed = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Test every variant by simulation-based calibration."""
    from bayeslcm.cli import studies

    studies.calibration(scheduler, {"replicates": replicates, "random_seed": seed, "workers": workers})


def main() -> None:
    # By default the collector walks the libraries many times while they load, and again as the process ends.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for letters that the terminal's encoding lacks
    try:
        app()
    except LCMError as error:
        from_file = any(argument.lower().endswith(".toml") for argument in sys.argv)  # whose keys are Python's
        print(f"Error: {error if from_file else as_options(str(error))}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: Out of memory. Take fewer draws, or fit fewer cases or classifiers.", file=sys.stderr)
        sys.exit(2)
