"""The hardware and versions behind a result."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

PACKAGES = {"bayeslcm": ["bayeslcm"], "pymc": ["pymc", "pytensor", "nutpie", "numba"], "stepmix": ["stepmix"]}
R_PACKAGES = {"polca": "poLCA", "depmixs4": "depmixS4"}


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = model[1] if model else platform.machine()
    cores = len(os.sched_getaffinity(0))
    return f"{processor}, {cores} cores, {memory:.0f} GB, {platform.system()}, Python {platform.python_version()}"


def printed_version(*command: str) -> str:
    output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    return re.search(r"\d+(\.\d+)+", output)[0]


def versions(tool: str) -> str:
    if tool in PACKAGES:
        return ", ".join(f"{package} {version(package)}" for package in PACKAGES[tool])
    if tool in R_PACKAGES:
        return f"{R_PACKAGES[tool]} " + printed_version("Rscript", "-e", f"packageVersion('{R_PACKAGES[tool]}')")
    if tool == "stan":
        return "CmdStan " + printed_version(f"{os.environ['CMDSTAN']}/bin/stanc", "--version")
    return "JAGS " + printed_version("jags")
