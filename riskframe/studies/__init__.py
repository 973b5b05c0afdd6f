"""Experiments on markets whose truth is known."""

from riskframe.studies.discoveries import prepare_recovery, recovery, recovery_table
from riskframe.studies.figures import Chart, Trace, charts, comparison, with_charts
from riskframe.studies.published import prepare_study, study

__all__ = [
    "Chart",
    "Trace",
    "charts",
    "comparison",
    "prepare_recovery",
    "prepare_study",
    "recovery",
    "recovery_table",
    "study",
    "with_charts",
]
