"""Stress tests: what a portfolio can lose, and whether a strategy survives."""

from riskframe.stresses.plan import Plan, prepare, stress
from riskframe.stresses.results import contributors, ranking
from riskframe.stresses.strategies import prepare_survival, survival, survival_table

__all__ = [
    "Plan",
    "contributors",
    "prepare",
    "prepare_survival",
    "ranking",
    "stress",
    "survival",
    "survival_table",
]
