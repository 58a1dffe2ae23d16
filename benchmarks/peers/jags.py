"""JAGS, through its command line."""

from pathlib import Path

import numpy as np

from process import CHAINS, measure_chains

METRICS = ("slice",)
SOURCES = Path(__file__).with_name("bugs")


def dump(values: dict) -> str:
    """Numbers and arrays in the format of R's `dump`."""
    lines = []
    for name, value in values.items():
        text = f"c({', '.join(map(str, np.ravel(value, order='F')))})"
        if np.ndim(value) > 1:
            text = f"structure({text}, .Dim = c{value.shape})"
        lines.append(f'"{name}" <- {text}\n')
    return "".join(lines)


def prepare(form, folder: Path):
    (folder / "data.R").write_text(dump(form.data | {"cases": form.data["count"].sum()}))
    stems = [folder / f"chain{chain}" for chain in range(CHAINS)]

    def sample(metric: str, seed: int, tune: int, draws: int, limit: float):
        for chain, stem in enumerate(stems):
            start = (
                dump(form.start | {".RNG.seed": CHAINS * seed + chain}) + '".RNG.name" <- "base::Mersenne-Twister"\n'
            )
            stem.with_suffix(".R").write_text(start)
            script = [f'model in "{SOURCES / form.program}.bug"', f'data in "{folder / "data.R"}"', "compile"]
            script += [f'parameters in "{stem}.R"', "initialize", f"update {tune}"]
            script += [
                *(f"monitor {name}" for name in form.start),
                f"update {draws}",
                f'coda *, stem("{stem}")',
                "exit",
            ]
            stem.with_suffix(".cmd").write_text("\n".join(script) + "\n")
        finished = measure_chains([["jags", stem.with_suffix(".cmd")] for stem in stems], limit)
        nodes = [line.split()[0].partition("[")[0] for line in Path(f"{stems[0]}index.txt").read_text().splitlines()]
        values = np.stack([np.loadtxt(f"{stem}chain1.txt")[:, 1].reshape(-1, draws).T for stem in stems])
        return finished, {name: values[..., np.array(nodes) == name] for name in form.start}

    return sample
