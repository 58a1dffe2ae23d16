"""The command line. Commands import what they need when they run, so that --help is instant."""

import ast
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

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


Seed = Annotated[int | None, typer.Option(help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Out = Annotated[Path | None, _text("Write the tables, the posterior and report.html here.", "DIR")]
By = Annotated[str | None, _text("Give the tables by these populations or covariates.", "A,B")]
Target = Annotated[str | None, _text("Your definition of the target condition, for the report.", "TEXT")]
Workers = Annotated[int | None, typer.Option(help="Local threads; by default one for each core.")]
Scheduler = Annotated[str | None, _text("Run on the Dask cluster at this address.", "ADDRESS")]
LISTS = ("classifiers", "population", "keep", "missing", "positive", "negative")
OPTIONS = (
    *LISTS,
    "count",
    "gold",
    "item",
    "rater",
    "label",
    "person",
    "wave",
    "sheet",
    "header",
    "separator",
    "encoding",
)


@app.command()
def example(
    name: Annotated[str | None, typer.Argument(help="Leave out to list them.")] = None,
    by: By = None,
    seed: Seed = None,
    json: Json = False,
    out: Out = None,
) -> None:
    """Run an analysis that ships with bayeslcm."""
    from bayeslcm.cli import analyses

    analyses.example(name, analyses.Output(by, json, out), seed)


@app.command()
def fit(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A data file, or a .toml specification.")],
    classifiers: Annotated[str | None, _text("The columns of results.", "A,B,C")] = None,
    count: Annotated[str | None, _text("The number of cases in each row.")] = None,
    population: Annotated[str | None, _text("Columns whose levels each get a prevalence.", "A,B")] = None,
    gold: Annotated[str | None, _text("The true class, where known.")] = None,
    positive: Annotated[str | None, _text("The codes of a positive result.", "VALUE")] = None,
    negative: Annotated[str | None, _text("The codes of a negative result.", "VALUE")] = None,
    missing: Annotated[str | None, _text("More codes of a missing result.", "A,B")] = None,
    item: Annotated[str | None, _text("Long data: the case.")] = None,
    rater: Annotated[str | None, _text("Long data: the classifier.")] = None,
    label: Annotated[str | None, _text("Long data: the result.")] = None,
    person: Annotated[str | None, _text("A long panel: the case.")] = None,
    wave: Annotated[str | None, _text("A long panel: the wave.")] = None,
    keep: Annotated[str | None, _text("Columns that are not classifiers.", "A,B")] = None,
    sheet: Annotated[str | None, _text("The sheet of a workbook.", "NAME")] = None,
    header: Annotated[int | None, _text("The row of column names, from 1.", "ROW")] = None,
    separator: Annotated[str | None, _text("The character between cells.", "CHAR")] = None,
    encoding: Annotated[str | None, _text("The encoding of a text file.", "NAME")] = None,
    variant: Annotated[
        str | None, _text("independent, covariance, random-effects, finite-mixture, log-linear or markov.", "NAME")
    ] = None,
    pairs: Annotated[str | None, _text("For covariance: the pairs.", "A:B,C:D")] = None,
    terms: Annotated[str | None, _text("For log-linear: the terms.", "U:X,A:B")] = None,
    draws: Annotated[int | None, typer.Option(help="Draws in each of the four chains.")] = None,
    allow_unidentified: Annotated[
        bool, typer.Option("--allow-unidentified", help="Sample an unidentified model.")
    ] = False,
    target: Target = None,
    by: By = None,
    seed: Seed = None,
    json: Json = False,
    out: Out = None,
) -> None:
    """Fit a model and print the error rates and their invalidity."""
    from bayeslcm.cli import analyses

    given = {
        name: context.params[name]
        for name in (*OPTIONS, "variant", "pairs", "terms")
        if context.params[name] is not None
    }
    given |= {name: analyses.split(given[name]) for name in (*LISTS, "pairs", "terms") if name in given}
    options = {"random_seed": seed, "draws": draws, "allow_unidentified": allow_unidentified or None}
    analyses.run(analyses.described(file, given), analyses.Output(by, json, out, target), options)


@app.command()
def report(
    file: Annotated[Path, typer.Argument(help="A saved fit, such as posterior.nc.")],
    target: Target = None,
    by: By = None,
    json: Json = False,
    out: Out = None,
) -> None:
    """Print the tables of a saved fit, and with --out write its report, without sampling again."""
    from bayeslcm.cli import analyses

    analyses.saved(file, analyses.Output(by, json, out, target))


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


def as_options(message: str) -> str:
    """Rewrite a message's Python keywords, such as classifiers=['a', 'b'], as this command line's options."""
    from shlex import quote

    def option(match: re.Match[str]) -> str:
        try:
            value = ast.literal_eval(match[2])
        except (ValueError, SyntaxError):
            return match[0]
        parts = ["..." if part is ... else str(part) for part in (value if isinstance(value, list) else [value])]
        return f"--{match[1]} {quote(','.join(f'"{part}"' if ',' in part else part for part in parts))}"

    pattern = rf"""\b({"|".join(OPTIONS)})=(\[(?:'[^']*'|"[^"]*"|[^\]])*\]|'[^']*'|"[^"]*"|\d+|\.\.\.)"""
    return re.sub(pattern, option, message).replace("allow_unidentified=True", "--allow-unidentified")


def main() -> None:
    try:
        app()
    except LCMError as error:
        from_file = any(argument.lower().endswith(".toml") for argument in sys.argv)  # whose keys are Python's
        print(f"Error: {error if from_file else as_options(str(error))}", file=sys.stderr)
        sys.exit(2)
