"""Raw results, one file for each job and tool, so that any part can be run again by itself."""

import json
import os
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent
CACHE = ROOT / ".cache"
OURS = "bayeslcm"


def path(job: str, tool: str) -> Path:
    return CACHE / os.environ.get("BENCHMARK_RESULTS", "results") / job / f"{tool}.json"


def save(job: str, tool: str, result: dict) -> None:
    path(job, tool).parent.mkdir(parents=True, exist_ok=True)
    path(job, tool).write_text(json.dumps(result))


def load(job: str) -> dict[str, dict]:
    """Every stored result of a job, by tool."""
    return {file.stem: json.loads(file.read_text()) for file in sorted(path(job, OURS).parent.glob("*.json"))}


def middle(runs: list[dict], key: str) -> float:
    return median(run[key] for run in runs)
