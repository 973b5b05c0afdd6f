"""Checking what a forecaster gives back. Each problem is a ValueError that says what is wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from riskframe.contracts.forecaster import ForecastBlock, ForecastLayout
from riskframe.core.covariance import FactorForm, stacked
from riskframe.core.dense import DenseForm
from riskframe.core.errors import listed
from riskframe.core.linalg import is_positive_definite
from riskframe.core.residuals import Residuals
from riskframe.forecast.dense import from_dense, placed


def is_dense(result: Any) -> bool:
    """Whether the result of ``forecast`` stands for a matrix, and not for (B, F, d)."""
    return not isinstance(result, FactorForm | tuple)


def window_form(result: Any, assets: np.ndarray) -> FactorForm:
    """The result of ``forecast`` on a window of these assets, in factor form."""
    size = len(assets)
    if is_dense(result):
        if isinstance(result, pd.DataFrame) and {*result.index} == {*result} == {*assets}:
            result = result.loc[assets, assets]
        if size == 1 and np.ndim(result) == 0 and result is not None:  # as numpy.cov gives
            result = np.reshape(result, (1, 1))
        matrix = _numbers(result, "the matrix", (size, size))
        _require_positive(np.diag(matrix), "variance", assets)
        return from_dense(matrix)
    if isinstance(result, FactorForm):
        root = result.root()
        result = root, np.eye(root.shape[-1]), result.specific
    if len(result) != 3 or np.ndim(result[0]) != 2:
        raise ValueError("a tuple must be (B, F, d), where B has a row for each asset")
    terms = np.shape(result[0])[1]
    form = FactorForm(
        _numbers(result[0], "B", (size, terms)),
        _numbers(result[1], "F", (terms, terms)),
        _numbers(result[2], "d", (size,)),
    )
    _require_positive(form.specific, "d", assets)
    _require_covariance(form.factor_covariance)
    return form


def block_forms(
    result: Any, block: ForecastBlock, layout: ForecastLayout, terms: int
) -> list[FactorForm | DenseForm]:
    """The result of ``forecast_block`` as consecutive stacks, on covered assets only."""
    days, size = block.returns.shape
    if layout.terms is None:
        matrices = _numbers(result, "the stack of matrices", (days, size, size))
        pairs = zip(matrices, block.covered[1:], strict=True)
        return [stacked([_one_date(*pair, terms) for pair in pairs])]
    if not (layout.on_factors and isinstance(result, list | tuple)):
        return [_factor_stack(result, block, layout, terms)]
    if not all(isinstance(each, FactorForm | DenseForm) for each in result):
        raise ValueError("a list must hold stacks, each a FactorForm or a DenseForm")
    if sum(len(each.covered) for each in result) != days:
        raise ValueError(f"its stacks must have {days} dates in all")
    forms = [
        _dense_stack(each, part, layout)
        if isinstance(each, DenseForm)
        else _factor_stack(each, part, layout, terms)
        for each, part in with_parts(result, block)
    ]
    return _merged(forms)


def with_parts(
    forms: Sequence[FactorForm | DenseForm], block: ForecastBlock
) -> Iterator[tuple[FactorForm | DenseForm, ForecastBlock]]:
    """Each of a block's consecutive stacks, with its own part of the block."""
    edges = np.cumsum([0, *(len(form.covered) for form in forms)]).tolist()
    return zip(forms, (block.part(*pair) for pair in pairwise(edges)), strict=True)


def _merged(forms: list[FactorForm | DenseForm]) -> list[FactorForm | DenseForm]:
    """The same with fewer stacks: neighbouring dense ones of the same assets become one."""
    merged: list[FactorForm | DenseForm] = []
    for form in forms:
        last = merged[-1] if merged else None
        if (
            isinstance(form, DenseForm)
            and isinstance(last, DenseForm)
            and np.array_equal(form.columns, last.columns)
        ):
            merged[-1] = replace(form, matrices=np.concatenate([last.matrices, form.matrices]))
        else:
            merged.append(form)
    return merged


def _dense_stack(form: DenseForm, block: ForecastBlock, layout: ForecastLayout) -> DenseForm:
    size = len(form.columns)
    _numbers(form.matrices, "a DenseForm's stack", (len(block.dates), size, size))
    if block.listed.max() > layout.most_dense:
        raise ValueError(f"a DenseForm needs most_dense of {block.listed.max()} in its layout")
    if not np.array_equal(form.covered, block.covered[1:]):
        raise ValueError("a DenseForm must have exactly the assets that the model covers")
    return form


def _factor_stack(
    result: Any, block: ForecastBlock, layout: ForecastLayout, terms: int
) -> FactorForm:
    if not isinstance(result, FactorForm):
        raise ValueError(f"its layout has terms, so it must be a FactorForm, not {result!r:.60}")
    (days, size), links = block.returns.shape, result.residuals.links
    form = FactorForm(
        _numbers(result.loadings, "B", (days, size, terms)),
        _numbers(result.factor_covariance, "F", (days, terms, terms)),
        Residuals(_numbers(result.residual_variance(), "d", (days, size)), links),
    )
    if (form.residual_variance() < 0).any():
        raise ValueError("d has negative values")
    _require_covariance(form.factor_covariance)
    sizes = [members.shape[1] for each in set(links or ()) for members, _ in each.groups]
    if max(sizes, default=1) > layout.largest_group:
        raise ValueError(f"its links need largest_group of {max(sizes)} in its layout")
    kept = form.covered & block.covered[1:]
    if layout.on_factors:
        loadings = block.loadings[1:]
        if (form.loadings.mT[:, : loadings.shape[1]] != loadings).any(axis=1)[kept].any():
            raise ValueError("with on_factors, B must begin with block.loadings[1:]")
    if kept.all():
        return form
    stray = form.loadings[~kept].any()
    loadings = form.loadings * kept[..., None] if stray else form.loadings
    return FactorForm(loadings, form.factor_covariance, form.residuals.only(kept))


def _one_date(matrix: np.ndarray, covered: np.ndarray, terms: int) -> FactorForm:
    if (np.diag(matrix) < 0).any():
        raise ValueError("it has negative variances")
    columns = np.flatnonzero(covered & (np.diag(matrix) > 0))
    if not len(columns):
        size = len(matrix)
        return FactorForm(np.zeros((size, terms)), np.zeros((terms, terms)), np.zeros(size))
    return placed(from_dense(matrix[np.ix_(columns, columns)]), columns, len(matrix), terms)


def _numbers(values: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values if hasattr(values, "shape") else None)
    if array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be an array of real numbers, not {values!r:.60}")
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but must have {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")
    return array.astype(float, copy=False)


def _require_positive(variances: np.ndarray, name: str, assets: np.ndarray) -> None:
    if (variances <= 0).any():
        raise ValueError(f"{name} is not positive for {listed(assets[variances <= 0])}")


def _require_covariance(matrices: np.ndarray) -> None:
    """Refuse an F that is not symmetric and positive semi-definite, beyond rounding."""
    sizes = np.abs(matrices).max(axis=(-2, -1), keepdims=True, initial=0)
    if (np.abs(matrices - matrices.mT) > 1e-6 * sizes).any():
        raise ValueError("F is not symmetric")
    if not is_positive_definite(matrices + (1e-7 * sizes + 1e-300) * np.eye(matrices.shape[-1])):
        raise ValueError("F is not positive semi-definite")
