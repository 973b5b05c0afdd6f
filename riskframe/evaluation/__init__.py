"""Scoring models: metrics by date, the tests of a forecast, and a ranking of several."""

from riskframe.evaluation.baseline import Baseline
from riskframe.evaluation.block import Block
from riskframe.evaluation.counting import MIN_DAYS, count_factors, sliding_counts, usable
from riskframe.evaluation.metrics import DEFAULT_EVALUATORS, evaluate
from riskframe.evaluation.ranking import common_scores, leaderboard
from riskframe.evaluation.scores import BOOKS, forecast_scores
from riskframe.evaluation.spectra import (
    count_above_baseline,
    count_marchenko_pastur,
    loading_entropy,
    spectrum,
)
from riskframe.evaluation.statistics import bias_statistic, calibration, coverage_tests

__all__ = [
    "BOOKS",
    "DEFAULT_EVALUATORS",
    "MIN_DAYS",
    "Baseline",
    "Block",
    "bias_statistic",
    "calibration",
    "common_scores",
    "count_above_baseline",
    "count_factors",
    "count_marchenko_pastur",
    "coverage_tests",
    "evaluate",
    "forecast_scores",
    "leaderboard",
    "loading_entropy",
    "sliding_counts",
    "spectrum",
    "usable",
]
