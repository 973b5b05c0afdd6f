"""Running synthetic markets, as they come or fitted to a user's model."""

from riskframe.contracts.market import Anchor, Paths, Truth
from riskframe.simulation.anchoring import anchor_at, check_fittable, fit_market
from riskframe.simulation.choices import by_label, fit_options
from riskframe.simulation.dataset import labels_of, path_dates, simulate, true_forecasts
from riskframe.simulation.paths import (
    MOST_DAYS,
    WORST_RETURN,
    check_count,
    draw,
    generators,
    path_blocks,
)

__all__ = [
    "MOST_DAYS",
    "WORST_RETURN",
    "Anchor",
    "Paths",
    "Truth",
    "anchor_at",
    "by_label",
    "check_count",
    "check_fittable",
    "draw",
    "fit_market",
    "fit_options",
    "generators",
    "labels_of",
    "path_blocks",
    "path_dates",
    "simulate",
    "true_forecasts",
]
