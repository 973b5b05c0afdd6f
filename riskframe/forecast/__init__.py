"""What every forecaster gets from the framework, and the tools that help to write one."""

from riskframe.core.dense import DenseForm
from riskframe.core.linalg import (
    block_diagonal,
    changes,
    gram_schmidt,
    reciprocal,
    regress,
    root_mean_square,
    row_medians,
    weighted_gram,
    with_ridge,
    without_negative_part,
)
from riskframe.core.links import Groups, Links, members_by_size
from riskframe.core.residuals import Residuals
from riskframe.core.state import decay_kernel
from riskframe.forecast.samples import ReturnHistory, complete_panel

__all__ = [
    "DenseForm",
    "Groups",
    "Links",
    "Residuals",
    "ReturnHistory",
    "block_diagonal",
    "changes",
    "complete_panel",
    "decay_kernel",
    "gram_schmidt",
    "members_by_size",
    "reciprocal",
    "regress",
    "root_mean_square",
    "row_medians",
    "weighted_gram",
    "with_ridge",
    "without_negative_part",
]
