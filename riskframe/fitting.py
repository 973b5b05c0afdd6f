"""`fit`: from returns to a model of daily cubes and covariance forecasts."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.data import cleaning
from riskframe.data.calendar import on_open_days, open_days, spans
from riskframe.data.panel import as_returns
from riskframe.data.states import listing_states
from riskframe.engine import cubes
from riskframe.engine.discoveries import as_discovery, given_names, own_count
from riskframe.engine.rolling import BLOCK, History, Roll
from riskframe.engine.settings import Settings, settings_for
from riskframe.engine.two_step import most_factors
from riskframe.errors import DataError, OptionError, suggest
from riskframe.executors import Workers, check_workers
from riskframe.options import parameters
from riskframe.progress import progress
from riskframe.registry import Registry, name_of
from riskframe.risk import forecast

#: A larger model is kept in a temporary folder and read lazily.
IN_MEMORY_BYTES = 2**30

VARIABLES = {
    "returns": (("date", "asset"), float),
    "state": (("date", "asset"), np.int8),
    "span": (("date", "asset"), np.int16),
    "loadings": (("date", "asset", "factor"), float),
    "factor_returns": (("date", "factor"), float),
    "residuals": (("date", "asset"), float),
    "active_factors": (("date",), np.int16),
    "loading_turnover": (("date", "factor"), float),
    "adjustment_loadings": (("date", "asset", "adjustment"), float),
    "factor_covariance": (("date", "term", "other_term"), float),
    "specific_variance": (("date", "asset"), float),
}

Checkpoint = dict[str, np.ndarray]


class Block(NamedTuple):
    """A model's variables on some dates, and what a fit needs to go on after them."""

    rows: slice
    arrays: dict[str, np.ndarray]
    checkpoint: Checkpoint | None  #: None after a last block that is not full


def fit(
    returns: Any, *, workers: Workers = None, store: str | Path | None = None, **options: Any
) -> xr.Dataset:
    """Roll a factor model through the returns, with a covariance forecast on every date.

    ``returns`` is a (date, asset) DataArray or a pandas or polars frame of simple returns. The
    options are ``preset`` ("default" or "classic"), ``discovery``, ``periods_per_year``, any field
    of `Settings` (``factors``, ``window``, ``refit_every``...), and the discovery's own options.
    With ``store``, the cubes stream to that new Zarr folder and are read lazily.
    """
    check_workers(workers)
    plan = prepare(returns, **options)
    model = plan.template()
    blocks = progress(plan.blocks(workers=workers), "fit", -(-model.sizes["date"] // BLOCK))
    if store is not None or model.nbytes > IN_MEMORY_BYTES:
        from riskframe.store import write_cubes

        return write_cubes(store, model, blocks)
    arrays = {name: np.empty(model[name].shape, dtype) for name, (_, dtype) in VARIABLES.items()}
    for block in blocks:
        for name, values in block.arrays.items():
            arrays[name][block.rows] = values
    return model.copy(deep=False, data=arrays)


def configure(
    preset: str = "default",
    discovery: Any = "pca",
    registry: Registry | None = None,
    **options: Any,
) -> tuple[Settings, Any]:
    """Check a model's options without any data, and build its settings and its discovery."""
    names = {field.name for field in fields(Settings)}
    if isinstance(discovery, str):
        discovery = (registry or Registry()).find("discovery", discovery).cls
    own = parameters(discovery) if isinstance(discovery, type) else {}
    for name in options.keys() - names - own.keys():
        known = [*names, *own, "preset", "discovery", "periods_per_year"]
        raise OptionError(
            f"Neither the model nor the discovery {name_of(discovery)!r} has an option {name!r}. "
            + suggest(name, known)
        )
    settings = settings_for(preset, {k: v for k, v in options.items() if k in names})
    found = as_discovery(discovery, {k: v for k, v in options.items() if k in own})
    if count := own_count(found):
        if options.get("factors", count) != count and "factors" not in own:
            raise OptionError(
                f"factors={options['factors']!r} disagrees with the discovery "
                f"{name_of(found)!r}, which has {count} factors."
            )
        settings = replace(settings, factors=count)
    if given_names(found):
        settings = replace(settings, standardise=False)
    return settings, found


def prepare(returns: Any, periods_per_year: int | None = None, **options: Any) -> "Plan":
    """Check the returns and the options of `fit`, without doing any long work."""
    settings, discovery = configure(**options)
    if periods_per_year is not None and not (
        type(periods_per_year) is int and periods_per_year > 0
    ):
        raise OptionError(f"periods_per_year must be a positive integer, not {periods_per_year!r}.")
    panel = as_returns(returns)
    dates, assets = panel["date"].to_numpy(), panel["asset"].to_numpy()
    is_open = open_days(dates, panel.to_numpy())
    dates, values = dates[is_open], on_open_days(panel.to_numpy(), is_open)
    width = settings.factors if settings.factors != "auto" else int(most_factors(len(assets)))
    if width > min(len(assets), settings.window) and not given_names(discovery):
        raise OptionError(
            f"{width} factors need at least as many assets and days in the window, but there are "
            f"{len(assets)} assets and {settings.window} days. Lower factors."
        )
    states = listing_states(values)
    roll = Roll(values, spans(dates, values), states, dates, assets, settings, discovery, width)
    if not len(roll.refit_rows()):
        setting = "window" if settings.window < settings.warm_up else "warm_up"
        raise DataError(
            f"The first fit needs {getattr(settings, setting)} dates of returns, but there are "
            f"{states.any(axis=1).sum()}. Give more history, or lower {setting}."
        )
    attrs = {
        "periods_per_year": periods_per_year or int(panel.attrs["periods_per_year"]),
        "preset": options.get("preset", "default"),
        "discovery": name_of(discovery),
        "window": settings.window,
        "settings": json.dumps(asdict(settings)),
    }
    return Plan(roll, attrs)


@dataclass(frozen=True)
class Plan:
    """A fit that has been checked and not yet run."""

    roll: Roll
    attrs: dict[str, Any]

    def template(self) -> xr.Dataset:
        """The model's labels, shapes and types, with values that take no memory."""
        roll = self.roll
        factors = given_names(roll.discovery) or [f"F{n + 1}" for n in range(roll.width)]
        terms = [*factors, *forecast.ADJUSTMENTS]
        labels = {"asset": roll.assets, "factor": factors, "adjustment": forecast.ADJUSTMENTS}
        labels |= {"term": terms, "other_term": terms}
        coords = {"date": roll.dates} | {k: pd.Index(v, dtype=object) for k, v in labels.items()}
        variables = {
            name: (dims, np.broadcast_to(np.zeros((), dtype), [len(coords[d]) for d in dims]))
            for name, (dims, dtype) in VARIABLES.items()
        }
        return xr.Dataset(variables, coords, dict(self.attrs))

    def blocks(
        self, checkpoint: Checkpoint | None = None, workers: Workers = None
    ) -> Iterator[Block]:
        """Fit block after block, from the start or from after a checkpoint's block."""
        roll, size = self.roll, len(self.roll.assets)
        start = 0
        states: tuple[Any, ...] = (
            cleaning.no_memory(size),
            History(np.zeros((0, size)), np.zeros((0, size), bool)),
            cubes.before_any_fit(size, roll.width),
            forecast.no_memory(size, roll.width),
        )
        if checkpoint is not None:
            start, states = int(checkpoint["rows"]), self._restored(checkpoint)
        cleaned, history, yesterday, memory = states
        for step, fits in roll.steps(start, cleaned, history, workers):
            rows = step.rows
            daily, yesterday = cubes.daily_loadings(
                fits, step.refits, step.units, yesterday, roll.discovery, roll.settings.unit_length
            )
            factor_returns = cubes.factor_returns(
                daily, step.returns, roll.dates[rows], roll.discovery
            )
            form, memory = forecast.forecast(daily, step.returns, step.units, memory)
            fitted = form.covered.any(axis=1)
            active = form.loadings[..., : roll.width].any(axis=1).sum(axis=1)
            form.loadings[~form.covered] = np.nan
            arrays = {
                "returns": roll.returns[rows],
                "state": roll.state[rows],
                "span": roll.span[rows],
                "loadings": form.loadings[..., : roll.width],
                "factor_returns": factor_returns,
                "residuals": cubes.residuals(daily, roll.returns[rows], factor_returns),
                "active_factors": active.astype(np.int16),
                "loading_turnover": cubes.turnover(daily),
                "adjustment_loadings": form.loadings[..., roll.width :],
                "factor_covariance": np.where(
                    fitted[:, None, None], form.factor_covariance, np.nan
                ),
                "specific_variance": np.where(form.covered, form.specific, np.nan),
            }
            states = step.memory, step.history, yesterday, memory
            yield Block(rows, arrays, None if rows.stop % BLOCK else self._saved(rows.stop, states))

    def _saved(self, rows: int, states: tuple[Any, ...]) -> Checkpoint:
        named = {
            f"{number}_{name}": np.asarray(value)
            for number, state in enumerate(states)
            for name, value in state._asdict().items()
        }
        return named | {"rows": np.array(rows), "assets": self.roll.assets.astype(str)}

    def _restored(self, checkpoint: Checkpoint) -> tuple[Any, ...]:
        kinds = cleaning.Memory, History, cubes.Yesterday, forecast.Memory
        return tuple(
            kind(*(checkpoint[f"{number}_{name}"] for name in kind._fields))
            for number, kind in enumerate(kinds)
        )
