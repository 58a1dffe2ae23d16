"""Save fits of simulated data, and their tables, with a released version: `python make.py FOLDER`.

The files stand for what users have saved, so they are made once, at the commit that released their format.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import preliz as pz

import bayeslcm as lcm

TESTS = list("abcde")


def cases(classifiers=TESTS, n=300):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"site": rng.choice(list("pqrstu"), n), "age": rng.integers(20, 26, n)})
    frame["sex"] = rng.integers(2, size=n)
    positive = rng.random(n) < 0.25 + 0.3 * frame["sex"]
    for name in classifiers:
        frame[name] = 1 * (rng.random(n) < np.where(positive, 0.85, 0.1))
    return frame.assign(truth=(1 * positive).where(frame.index < 100))


def analyses():
    wide = lcm.read_ratings(cases(), classifiers=TESTS)
    gold = lcm.read_ratings(cases(), classifiers=TESTS, gold="truth")
    crowd = lcm.read_ratings(cases(names := [f"r{at}" for at in range(12)]), classifiers=names)
    long = cases()[TESTS].reset_index().melt("index").replace({"variable": {"e": "d"}})
    years = cases()[TESTS[:4]].set_axis(["y@2015", "y@2016", "y@2017", "y@2022"], axis=1)
    formulas = {"prevalence": "age + sex", "sensitivity": {"a": "age"}, "specificity": "sex"}
    return {
        "independent": (lcm.Model(priors={"sensitivity": {"a": pz.Beta(9, 2)}, "specificity": {"b": 0.9}}), wide),
        "covariance": (lcm.Model(lcm.Covariance([("a", "b"), ("b", "c")])), wide),
        "random-effects": (lcm.Model(lcm.RandomEffects()), wide),
        "free-loadings": (lcm.Model(lcm.RandomEffects("free")), wide),
        "finite-mixture": (lcm.Model(lcm.FiniteMixture()), wide),
        "log-linear": (lcm.Model(lcm.LogLinear(["U:sex", "a:b"])), wide),
        "markov": (lcm.Model(lcm.Markov(order=2), population="site"), wide),
        "uneven-waves": (lcm.Model(lcm.Markov()), lcm.read_ratings(years, classifiers=list(years))),
        "pooling": (lcm.Model(population="site", priors={"sensitivity": lcm.Pooled()}), wide),
        "many-raters": (lcm.Model(), crowd),
        "slopes": (lcm.Model(covariates=formulas), wide),
        "gold": (lcm.Model(), gold),
        "gold-indicator": (lcm.Model(gold="indicator"), gold),
        "gold-latent": (lcm.Model(gold="latent"), gold),
        "repeats": (lcm.Model(), lcm.read_ratings(long, item="index", rater="variable", label="value")),
    }


def tables(idata):
    found = {"error_rates": lcm.error_rates(idata), "invalidity": lcm.invalidity(idata)}
    found["predict"] = lcm.predict(idata).head(20)
    found["compare"] = lcm.compare({"fit": idata})[["elpd_loo", "p_loo"]]
    return {name: table.select_dtypes("number").to_dict("list") for name, table in found.items()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, (model, data) in analyses().items():
        idata = lcm.fit(model, data, draws=40, chains=2, random_seed=1)
        lcm.save(idata, folder / f"{name}.nc")
        priors = model.prior_table(data).reset_index().to_numpy().tolist()
        (folder / f"{name}.json").write_text(json.dumps({"priors": priors, "tables": tables(idata)}) + "\n")
