"""Draw the manual's figures: python docs/images/make.py [STUDY.nc].

Given the result of models/studies/meekins_toth.toml for one model, it also draws the nine figures of Meekins and Toth.
"""

import sys
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure
from PIL import Image

import bayeslcm as lcm

HERE = Path(__file__).parent
# Against the gold standard, from Table 2 of Spencer (2009).
HEARING_GOLD = {
    "alpha": {"test1": 0.401, "test2": 0.360, "test3": 0.537},
    "beta": {"test1": 0.336, "test2": 0.375, "test3": 0.249},
}
MEEKINS_TOTH = [
    {"at": {"n": 1000}},
    {"at": {"n": 4000}},
    {"at": {"n": 40000, "a": 1, "q": 1}},
    {"statistic": "bias", "x": "a", "by": "q"},
    {"statistic": "variance", "x": "a", "by": "q"},
    {"statistic": "bias", "x": "q", "by": "a"},
    {"statistic": "variance", "x": "q", "by": "a"},
    {"statistic": "bias", "x": "n"},
    {"statistic": "variance", "x": "n"},
]


def save(figure: Figure, name: str, dpi: int) -> None:
    """With a palette, which makes the file a third of the size."""
    figure.savefig(path := HERE / f"{name}.png", dpi=dpi)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    hearing = lcm.fit(*lcm.example("hearing"), random_seed=1, progressbar=False)
    figure = lcm.plot_invalidity(hearing, gold=HEARING_GOLD)
    figure.suptitle("Three hearing tests (reconstructed counts)", size=10)
    save(figure, "invalidity", 150)
    if len(sys.argv) > 1:
        study = xr.load_dataset(sys.argv[1], engine="h5netcdf")
        for number, options in enumerate(MEEKINS_TOTH, 1):
            save(lcm.plot_simulation(study, "sensitivity[wave1]", **options), f"meekins-toth-{number}", 100)
