"""Figures 1 to 3: the local map on its own."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from riskframe.studies import Chart, Trace
from riskframe_plugins.markets.coupled_map.calibration import uncoupled
from riskframe_plugins.markets.coupled_map.network import DELTA, GAMMA, R0, SPREAD, local_map

_DAYS = 251
_RETURN, _DENSITY = "Daily return", "Probability density"


@lru_cache(maxsize=4)
def samples(seed: int, delta: float = DELTA) -> np.ndarray:
    """400 years of the map's returns, one to a row: about 100,000 in all."""
    return R0 + uncoupled(delta, _DAYS, 400, seed) / GAMMA


def moments(returns: np.ndarray) -> list[np.ndarray]:
    """The mean, standard deviation, skewness and excess kurtosis along the last axis."""
    mean, spread = returns.mean(axis=-1), returns.std(axis=-1)
    scores = (returns - mean[..., None]) / spread[..., None]
    squares = scores**2
    return [mean, spread, (squares * scores).mean(axis=-1), (squares**2).mean(axis=-1) - 3]


def charts(series: np.ndarray | None, seed: int) -> list[Chart]:
    """The figures' panels. Those of a real series are left out if there is none."""
    real = [] if series is None else _one_series("efg", "The real series", series)
    simulated = _one_series("bcd", "The local map", samples(seed)[0])
    if series is None:
        note = " Panels e to g repeat b to d for a real asset, when series names its price file."
        simulated[-1] = replace(simulated[-1], note=simulated[-1].note + note)
    return [*_parameters(seed), _cobweb(samples(seed)[0]), *simulated, *real, *_sampling(seed)]


def _density(name: str, gamma: float = GAMMA, r0: float = R0) -> Trace:
    returns = np.linspace(-0.15, 0.15, 301)
    return Trace(name, "line", returns, gamma / np.pi / np.cosh(gamma * (returns - r0)))


def _histogram(name: str, values: np.ndarray, bins: int | np.ndarray, style: str = "bars") -> Trace:
    density, edges = np.histogram(values, bins, density=True)
    return Trace(name, style, (edges[1:] + edges[:-1]) / 2, density)  # type: ignore[arg-type]


def _parameters(seed: int) -> list[Chart]:
    uniform = np.arange(500) / 500
    return [
        Chart(
            "1a",
            "The density of returns, by γ",
            "A larger γ narrows it: the standard deviation is π/2γ.",
            _RETURN,
            _DENSITY,
            [_density(f"γ = {gamma}", gamma=gamma) for gamma in (20, 60, 100)],
        ),
        Chart(
            "1b",
            "The density of returns, by r0",
            "r0 is the mean, and only shifts the curve.",
            _RETURN,
            _DENSITY,
            [_density(f"r0 = {r0}", r0=r0) for r0 in (-0.02, 0, 0.02)],
        ),
        Chart(
            "1c",
            "The Bernoulli map, by δ",
            "A smaller δ folds the interval more often, so one day says less about the next.",
            "u today",
            "u tomorrow",
            [Trace(f"δ = {delta}", "line", uniform, uniform / delta % 1) for delta in (0.5, 0.1)],
        ),
        *(
            Chart(
                key,
                f"A year of returns at δ = {delta}",
                note,
                "Day",
                _RETURN,
                [Trace("Return", "line", np.arange(_DAYS), samples(seed, delta)[0])],
            )
            for key, delta, note in [
                ("1d", 0.5, "Runs of like returns show strong autocorrelation."),
                ("1e", 0.1, "Little autocorrelation is left."),
            ]
        ),
    ]


def _cobweb(orbit: np.ndarray) -> Chart:
    today, corners = np.linspace(-0.1, 0.1, 2000), np.repeat(orbit[:15], 2)
    return Chart(
        "2a",
        "The local map and a cobweb of its first steps",
        "The map has about 90 steep branches, so near returns part at once.",
        "Return today",
        "Return tomorrow",
        [
            Trace("g(r)", "markers", today, R0 + local_map(GAMMA * (today - R0), DELTA) / GAMMA),
            Trace("Orbit", "line", corners[:-1], corners[1:]),
            Trace("Diagonal", "dashed", today[[0, -1]], today[[0, -1]]),
        ],
    )


def _one_series(panels: str, source: str, returns: np.ndarray) -> list[Chart]:
    days, prices = np.arange(len(returns) + 1), np.append(1, np.cumprod(1 + returns))
    contents = [
        ("returns", "Look for isolated large moves.", "Day", _RETURN),
        ("price", "The returns, compounded from 1.", "Day", "Price"),
        ("density", "The line is the local map's exact density.", _RETURN, _DENSITY),
    ]
    traces = [
        [Trace("Return", "line", days[1:], returns)],
        [Trace("Price", "line", days, prices)],
        [_histogram("Sample", returns, 40), _density("Eq. 9")],
    ]
    return [
        Chart(f"2{panel}", f"{source}: {title}", note, x_title, y_title, drawn)
        for panel, (title, note, x_title, y_title), drawn in zip(
            panels, contents, traces, strict=True
        )
    ]


def _sampling(seed: int) -> list[Chart]:
    returns, exact, spread = samples(seed), _density("Eq. 9"), SPREAD / GAMMA
    bell = np.exp(-0.5 * ((exact.x - R0) / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
    drawn = [
        Chart(
            "3a",
            "The local map's tails beside a Gaussian's",
            "On this log scale the map's tails are straight, and so heavier.",
            _RETURN,
            _DENSITY,
            [
                _histogram("Simulated", returns, np.linspace(-0.15, 0.15, 61), "markers"),
                exact,
                Trace("Gaussian", "dashed", exact.x[bell > 1e-3], bell[bell > 1e-3]),
            ],
            log_y=True,
        )
    ]
    gaussian = moments(np.random.default_rng(seed).normal(R0, spread, returns.shape))
    names = ["mean", "standard deviation", "skewness", "excess kurtosis"]
    for panel, name, ours, normal in zip("bcde", names, moments(returns), gaussian, strict=True):
        bins = np.histogram_bin_edges([ours, normal], 30)
        traces = [
            _histogram("Local map", ours, bins),
            _histogram("Gaussian", normal, bins, "dashed"),
        ]
        note = f"Over {len(returns)} years of {_DAYS} days, beside as many Gaussian years."
        drawn.append(
            Chart(f"3{panel}", f"A year's {name}", note, name.capitalize(), _DENSITY, traces)
        )
    return drawn
