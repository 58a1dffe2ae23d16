"""How cleanly a fit sorts its cases into the classes."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import entr

from bayeslcm.model.tree import Fitted, marked
from bayeslcm.results import Table

MOST_DRAWS = 200  # each case's mean probability is all that is needed
MOST_EVALUATIONS = 20_000_000


def entropy(idata: xr.DataTree) -> Table:
    """Relative entropy, from 0 (the results say nothing of the class) to 1 (every case's class is certain).

    The other rows give each class's share when cases go to their likelier class, and the average probability that
    such a case belongs there. A panel counts each wave of each case.
    """
    fitted = Fitted.of(idata)
    note = "Entropy measures how cleanly the latent classes separate, not whether the model fits or is valid."
    return marked(separation(fitted), idata, [note])


def separation(fitted: Fitted) -> pd.DataFrame:
    design = fitted.design
    seen = design.rows.take(np.flatnonzero(design.rows.count))
    draws = fitted.thinned(int(np.clip(MOST_EVALUATIONS // len(seen), 1, MOST_DRAWS)))
    by_wave = design.evaluate(draws, seen)[1].mean(0)
    chance, cases = by_wave.ravel().clip(0, 1), np.repeat(seen.count, by_wave.shape[1])
    uncertainty = np.average(entr(chance) + entr(1 - chance), weights=cases) / np.log(2)
    values = {"entropy": 1 - uncertainty}
    for name, own, members in (("positive", chance, chance > 0.5), ("negative", 1 - chance, chance <= 0.5)):
        values[f"share assigned {name}"] = cases[members].sum() / cases.sum()
        values[f"probability if assigned {name}"] = (
            np.average(own[members], weights=cases[members]) if members.any() else np.nan
        )
    return pd.Series(values).rename_axis("quantity").to_frame("value")
