"""The default forecast on many markets, against the best of six published methods.

    python -m tests.benchmarks.markets FILE[:ASSETS]... [--left-out | --listings]

With --left-out, other values of the forecast's constants are tried too. For each market in turn,
those with the highest likelihood on the other markets are chosen, and scored on that one.
With --listings, a third of each market's assets list late, and the step `replicas` is scored.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import riskframe as rf
from tests.forecast import scoring

VARIANTS = {
    "links: shorter memory": {"links": {"half_life": 125}},
    "links: smaller groups": {"links": {"largest_group": 4}},
    "links: higher threshold": {"links": {"threshold": 0.2}},
    "own variance: slower": {"own_variance": {"half_lives": (6, 24, 100, 800)}},
    "own variance: quicker": {"own_variance": {"half_lives": (1.5, 6, 25, 200)}},
    "sample: slower": {"sample": {"half_lives": (100, 800)}},
    "sample: quicker": {"sample": {"half_lives": (25, 200)}},
    "blend: never learns": {"blend": {"prior_returns": 1e12}},
    "no hedges": {"hedges": {"threshold": 0}},
    "no links": {"links": {"largest_group": 1}},
    "no sample": {"most_dense": 0},
}


def against_rivals(panels):
    table = pd.DataFrame(
        {
            name: scoring.against(
                scoring.score(each, scoring.fitted(each)), scoring.best_rival(each)
            )
            for name, each in panels.items()
        }
    ).T
    table.insert(0, "shape", [each.shape for each in panels.values()])
    print(table.round(3).to_string())
    ratio = np.exp(np.log(table["volatility"]).mean())
    print(f"All: volatility {ratio:.3f}, likelihood {table['likelihood'].mean():+.3f}")


def left_out(panels):
    scores = {
        (name, variant): scoring.score(panel, scoring.fitted(panel, **options))
        for name, panel in panels.items()
        for variant, options in ({"default": {}} | VARIANTS).items()
    }
    table = pd.DataFrame(scores).T
    gain, risk = table["likelihood"].unstack(), np.log(table["volatility"]).unstack()
    gain, risk = (each.sub(each["default"], axis=0) for each in (gain, risk))
    summary = {"likelihood": gain.mean(), "better on": (gain > 0).sum(), "volatility": risk.mean()}
    print(pd.DataFrame(summary).round(4).to_string())
    chosen = {name: gain.drop(name).mean().idxmax() for name in panels}
    print(chosen)
    changes = [np.mean([each.loc[pair] for pair in chosen.items()]) for each in (gain, risk)]
    print("Left out, over the defaults: likelihood {:+.4f}, volatility {:+.2%}".format(*changes))


def listings(panels):
    """The likelihood that replicas add, in three draws of the late assets and their dates."""

    def gain(panel, rng):
        panel = panel.iloc[-1300:, :80].copy()
        for column in rng.permutation(panel.shape[1])[: panel.shape[1] // 3]:
            panel.iloc[: rng.integers(300, 1100), column] = np.nan
        one, other = (
            rf.evaluate(rf.fit(panel, replicas=options), "forecast")["log_likelihood"]
            for options in ({}, {"threshold": 0})
        )
        return float((one - other)[300:].mean())

    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: [gain(panels[name], rng) for _ in range(3)] for name in panels}).T
    print(table.assign(mean=table.mean(axis=1)).round(4).to_string())
    print(f"All: likelihood {table.to_numpy().mean():+.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--left-out", action="store_true")
    parser.add_argument("--listings", action="store_true")
    arguments, panels = parser.parse_args(), {}
    for path, _, assets in (file.partition(":") for file in arguments.files):
        panels[Path(path).stem + assets] = scoring.complete_panel(path, int(assets or 150))
    chosen = listings if arguments.listings else against_rivals
    (left_out if arguments.left_out else chosen)(panels)
