"""Markdown tables of the stored results."""

from pathlib import Path

import likelihood_worker
import startup_worker
import store
from posterior import discrepancy
from store import OURS, middle
from workloads import WORKLOADS

NAMES = {"pymc": "PyMC + nutpie", "stan": "Stan", "jags": "JAGS", "stepmix": "StepMix", "polca": "poLCA"}
NAMES |= {"depmixs4": "depmixS4", OURS: OURS}
QUICK_PEER = 0.5  # seconds; against a quicker peer, the target is half its speed
SAME_LOG_LIKELIHOOD = 0.05
INSTANT = 0.3  # seconds
# Our case: its label, the peer's case, and the share of that peer's time that we may take.
STARTUP = {
    "warm": ("`bayeslcm fit` on a new small file, structure compiled earlier", "warm", 0.5),
    "classifiers": ("The same, with a new number of classifiers", "warm", 0.5),
    "cases": ("The same, with a new number of cases", "warm", 0.5),
    "populations": ("The same, with a new number of populations", "warm", 0.5),
    "empty": ("First run ever, empty caches", "empty", 1),
    "first-populations": ("First run with populations, after runs without", "empty", 1),
    "help": ("`bayeslcm --help`", None, None),
    "import": ("`import bayeslcm`", None, None),
}
CAPTIONS = {
    "Sampling": "Smallest bulk ESS over prevalence, sensitivity and specificity, per second; the median over seeds. "
    "For bayeslcm the time is the whole `fit` call, already compiled; for a peer it is sampling alone, with tuning. "
    "The target is the least ratio that we aim for: 2× or more, or 0.5× where the peer needs under half a second.",
    "Every sampler": "A peer whose posterior means disagree with the reference is not compared. On the covariate "
    "workload the peers interpolate each pattern's log odds from Chebyshev points of the covariate.",
    "Maximum likelihood": "Ten starts on the independent model, and one on the panel.",
    "Start-up": "Wall time of a new process. The PyMC script always fits independent-small.",
}


def table(header: str, rows: list[list[str]]) -> str:
    columns = header.split(", ")
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows]) if rows else ""


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def cost(runs: list[dict]) -> list[str]:
    return [figure(middle(runs, "seconds")), f"{max(run['megabytes'] for run in runs):,.0f}"]


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def measured(job: str) -> dict[str, list[dict]]:
    return {tool: result["runs"] for tool, result in store.load(job).items() if "runs" in result}


def problems(job: str) -> list[list[str]]:
    return [[job, NAMES[tool], result["problem"]] for tool, result in store.load(job).items() if "problem" in result]


def sampling() -> tuple[str, str]:
    """The comparison with the best agreeing peer, and every tool's own figures."""
    summary, details = [], []
    for job, workload in WORKLOADS.items():
        tools, agreeing = measured(job), {}
        # Without our own result, the peers are still checked against one another.
        reference = OURS if OURS in tools else next(iter(tools), None)
        for tool, runs in tools.items():
            agrees = discrepancy(tools[reference], runs) <= 1
            if agrees and tool != OURS:
                agreeing[tool] = middle(runs, "speed")
            check = "reference" if tool == reference else "agrees" if agrees else "**disagrees**"
            speed = figure(middle(runs, "speed"))
            details.append([job, NAMES[tool], speed, *cost(runs), str(len(runs)), runs[0]["settings"], check])
        details += [row + [""] * 5 for row in problems(job)]
        if OURS in tools and agreeing:
            best, speed = max(agreeing, key=agreeing.get), middle(tools[OURS], "speed")
            target = workload.target or (2 if middle(tools[best], "seconds") > QUICK_PEER else 0.5)
            ratio = speed / agreeing[best]
            versus = [NAMES[best], figure(agreeing[best]), f"{figure(ratio)}×", f"{target:g}×"]
            summary.append([job, figure(speed), *versus, verdict(ratio >= target)])
        elif OURS in store.load(job):
            summary.append([job, *[""] * 5, "not compared"])
    return (
        table("Workload, bayeslcm ESS/s, Best peer, Its ESS/s, Ratio, Target, Result", summary),
        table("Workload, Tool, ESS/s, Seconds, Peak MB, Seeds, Chains × (tuning + draws), Posterior", details),
    )


def likelihood() -> str:
    rows = []
    for job in likelihood_worker.JOBS:
        tools = measured(job)
        for tool, runs in tools.items():
            value, comparison = middle(runs, "log_likelihood"), ["", ""]
            if tool != OURS and OURS in tools:
                ratio = middle(runs, "seconds") / middle(tools[OURS], "seconds")
                agrees = abs(value - middle(tools[OURS], "log_likelihood")) <= SAME_LOG_LIKELIHOOD
                comparison = [f"{figure(ratio)}×", verdict(ratio >= 2)] if agrees else ["", "**disagrees**"]
            rows.append([job, NAMES[tool], *cost(runs), str(len(runs)), f"{value:,.2f}", *comparison])
        rows += [row + [""] * 5 for row in problems(job)]
    return table("Job, Tool, Seconds, Peak MB, Seeds, Log-likelihood, Its time over ours, Target of 2×", rows)


def startup() -> str:
    tools, rows = measured(startup_worker.JOB), []
    for case, (label, peer_case, share) in STARTUP.items():
        ours = [run for run in tools.get(OURS, []) if run["case"] == case]
        peer = [run for run in tools.get("pymc", []) if run["case"] == peer_case]
        limit = share * middle(peer, "seconds") if peer else None if share else INSTANT
        if ours or peer:
            result = verdict(middle(ours, "seconds") <= limit) if ours and limit else "not compared"
            costs = [cell for runs in (ours, peer) for cell in (cost(runs) if runs else ["", ""])]
            rows.append([label, *costs, figure(limit) if limit else "", result])
    rows += [[f"{tool}: {problem}", *[""] * 6] for _, tool, problem in problems(startup_worker.JOB)]
    return table("Case, bayeslcm seconds, Peak MB, PyMC script seconds, Peak MB, Target seconds, Result", rows)


def render() -> str:
    jobs = [*WORKLOADS, *likelihood_worker.JOBS, startup_worker.JOB]
    results = [result for job in jobs for result in store.load(job).values()]
    hardware, versions = (
        "; ".join(dict.fromkeys(result[key] for result in results if key in result)) for key in ("hardware", "versions")
    )
    tables = dict(zip(CAPTIONS, (*sampling(), likelihood(), startup()), strict=True))
    head = f"Measured by `python benchmarks/run.py` on {hardware}.\n\nVersions: {versions}."
    return "\n\n".join(
        [head, *(f"### {title}\n\n{CAPTIONS[title]}\n\n{rows}" for title, rows in tables.items() if rows)]
    )


def write(page: Path, tables: str, section: str = "benchmarks") -> None:
    """Replace what lies between the section's markers, adding them if need be."""
    begin, end = (f"<!-- {section}:{mark} -->" for mark in ("begin", "end"))
    text = page.read_text() if page.exists() else "# Speed\n"
    if begin not in text:
        text += f"\n{begin}\n{end}\n"
    page.write_text(f"{text[: text.index(begin)]}{begin}\n{tables}\n{text[text.index(end) :]}")
