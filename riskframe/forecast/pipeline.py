"""A forecaster, and the steps that the framework puts before and after it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from riskframe.contracts.forecaster import BlockForecaster, ForecastBlock, ForecastLayout
from riskframe.core.covariance import FactorForm, stacked
from riskframe.core.dense import RESIDUAL_BETAS, DenseForm
from riskframe.core.linalg import block_diagonal, reciprocal, row_medians, with_ridge
from riskframe.core.state import Declaration, StateArray, StateArrays
from riskframe.forecast.adapters import called, checking
from riskframe.forecast.calibration import Calibration
from riskframe.forecast.dense import dense_stacks
from riskframe.forecast.hybrid import Hybrid
from riskframe.forecast.newcomers import Newcomers
from riskframe.forecast.results import block_forms, with_parts

#: Returns are divided by no less than this share of their mean size, which has this half-life.
LEAST_SCALE, SIZE_HALF_LIFE = 0.25, 20.0
#: A standardised return counts as at most this, times the day's median.
OUTLIER = 12.0
#: The parts of the state that `ForecastPipeline.finished` keeps.
FINISHING = ("calibration", "hybrid")


@dataclass(frozen=True)
class ForecastPipeline:
    """Everything that stands between a model's loadings and its stored forecasts."""

    forecaster: BlockForecaster
    layout: ForecastLayout
    terms: list[str]  #: the forecaster's own
    calibration: Calibration | None
    warm_up: int  #: the most dates up to the first fit that the first forecast learns from
    has_dense_dates: bool  #: whether any date has few enough assets for a `DenseForm`
    hybrid: Hybrid | None = None  #: where the model's factors are not the forecaster's
    newcomers: Newcomers = field(default_factory=Newcomers)

    @property
    def adjustments(self) -> list[str]:
        """The terms of a stored forecast that follow the model's factors."""
        betas = [f"residual_beta_{n + 1}" for n in range(RESIDUAL_BETAS * self.has_dense_dates)]
        if self._is_dense:
            return betas
        components = self.hybrid.components if self.hybrid and self.layout.on_factors else []
        calibrated = self.calibration.terms if self.calibration else []
        return [*components, *self.terms, *calibrated, *betas]

    @property
    def _is_dense(self) -> bool:
        """Whether the forecaster's terms only stand for whole matrices."""
        return bool(self.layout.most_dense) and not self.layout.on_factors

    @property
    def state(self) -> Declaration:
        return {
            "sizes": StateArray(1, 2, "asset"),
            "forecaster": self.layout.state,
            "newcomers": self.newcomers.state,
            "calibration": self.calibration.state if self.calibration else {},
            "hybrid": self.hybrid.state if self.hybrid else {},
        }

    def started(self, block: ForecastBlock, state: StateArrays) -> list[FactorForm | DenseForm]:
        """The forecaster's stacks for a block, with newcomers. They share no array with it."""
        forms = self._own_forecasts(block, state.part("forecaster"))
        for number, (form, part) in enumerate(with_parts(forms, block)):
            if isinstance(form, FactorForm):
                on_factors = self.layout.on_factors
                forms[number] = self.newcomers(form, on_factors, part, state.part("newcomers"))
        if self._is_dense and isinstance(forms[0], FactorForm):
            forms = dense_stacks(forms[0], block.assets)
        return [_copied(form) for form in forms]

    def finished(
        self,
        forms: list[FactorForm | DenseForm],
        block: ForecastBlock,
        state: StateArrays,
        shown: np.ndarray | None = None,
    ) -> FactorForm:
        """The forecast made on each date of a block, on the model's factors and the adjustments.

        ``shown`` holds a hybrid's own (date, factor, asset) loadings. Only the `FINISHING` parts of
        the state are used, so a later block may be `started` meanwhile.
        """
        finished = []
        for form, part in with_parts(forms, block):
            own = None if shown is None else shown[block.dates.searchsorted(part.dates)]
            finished.append(self._finished(form, part, state, own))
        return stacked(finished)

    def _own_forecasts(
        self, block: ForecastBlock, state: StateArrays
    ) -> list[FactorForm | DenseForm]:
        result = called(self.forecaster, "forecast_block", block.dates, block, state)
        terms = len(self.terms) + self.layout.on_factors * block.loadings.shape[1]
        with checking(self.forecaster, block.dates):
            return block_forms(result, block, self.layout, terms)

    def _finished(
        self,
        form: FactorForm | DenseForm,
        block: ForecastBlock,
        state: StateArrays,
        shown: np.ndarray | None,
    ) -> FactorForm:
        """A stack, calibrated and written on the model's factors and the adjustments."""
        loadings = block.loadings[1:] if shown is None else shown
        if self.hybrid:
            form = self.hybrid.with_named_risk(form, loadings, block, state.part("hybrid"))
        if self.calibration:
            form = _in_use(
                partial(self.calibration, block=block, state=state.part("calibration")), form
            )
        terms = loadings.shape[1] + len(self.adjustments)
        if isinstance(form, DenseForm):
            form = form.on_factors(loadings.mT, block.inverse_scale[1:] ** 2, terms)
        elif self.hybrid:
            own = len(self.terms) + self.layout.on_factors * block.loadings.shape[1]
            form = self.hybrid.on_factors(form, loadings, block.inverse_scale[1:] ** 2, own)
        elif not self.layout.on_factors:
            form = _on_model_factors(form, block)
        return _on_terms(form, terms)


def standardise(
    returns: np.ndarray, volatility: np.ndarray, state: StateArrays
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ``scale``, ``standardised`` and ``seen`` of a `ForecastBlock`.

    The scale is the discovery's (1 + date, asset) specific ``volatility``, raised where it would
    let one asset outweigh all the others.
    """
    seen = (volatility[:-1] > 0) & ~np.isnan(returns)
    sizes = np.stack([np.where(seen, np.abs(returns), 0), seen], axis=1)
    total, days = state.decayed_sums("sizes", sizes, (SIZE_HALF_LIFE,))[0].swapaxes(0, 1)
    scale = np.maximum(volatility, LEAST_SCALE * total / (days + 1e-3)) * (volatility > 0)
    moves = np.where(seen, returns * reciprocal(scale[:-1]), np.nan)
    limit = OUTLIER * np.fmax(1, row_medians(np.abs(moves)))[:, None]
    return scale, np.where(seen, moves.clip(-limit, limit), 0), seen


def _copied(form: FactorForm | DenseForm) -> FactorForm | DenseForm:
    """A forecaster may write over what it gave for one block when it is given the next."""
    if isinstance(form, DenseForm):
        return replace(form, matrices=form.matrices.copy())
    residuals = replace(form.residuals, variance=form.residuals.variance.copy())
    return FactorForm(form.loadings.copy("K"), form.factor_covariance.copy(), residuals)


def _on_model_factors(form: FactorForm, block: ForecastBlock) -> FactorForm:
    """The same covariances, with the model's factors first and what they leave of each term.

    So risk can be attributed to the factors, and they can be shocked, whatever the forecaster.
    """
    loadings = block.loadings[1:]
    weighted = loadings * (block.members[1:] * block.inverse_scale[1:] ** 2)[:, None]
    parts = np.linalg.solve(with_ridge(weighted @ loadings.mT, 1e-8), weighted @ form.loadings)
    terms = np.concatenate([loadings.mT, form.loadings - loadings.mT @ parts], axis=2)
    across = parts @ form.factor_covariance
    covariance = np.block([[across @ parts.mT, across], [across.mT, form.factor_covariance]])
    return FactorForm(terms, covariance, form.residuals)


def _in_use(step: Callable, form: FactorForm | DenseForm) -> FactorForm | DenseForm:
    """Apply a step that adds terms to only those in use, since its cost is their square."""
    if isinstance(form, DenseForm):
        return step(form)
    form, used = _without_idle_variance(form)
    found = step(form.on_terms(kept := used.sum(axis=0) > 0))
    if kept.all():
        return found
    kept = np.append(kept, np.ones(found.loadings.shape[2] - kept.sum(), bool))
    loadings = np.zeros((len(used), len(kept), found.loadings.shape[1]))
    loadings[:, kept], places = found.loadings.mT, np.eye(len(kept))[kept]
    return FactorForm(loadings.mT, places.T @ found.factor_covariance @ places, found.residuals)


def _without_idle_variance(form: FactorForm) -> tuple[FactorForm, np.ndarray]:
    """With an F that is 0 for the terms without loadings; and the (date, term) that have some."""
    used = np.vecdot(form.loadings.mT, form.loadings.mT) > 0
    covariance = form.factor_covariance * (used[..., None] & used[:, None])
    return FactorForm(form.loadings, covariance, form.residuals), used


def _on_terms(form: FactorForm, terms: int) -> FactorForm:
    """With so many terms, and an exactly symmetric F that is 0 for those without loadings."""
    form, used = _without_idle_variance(form)
    loadings, covariance = form.loadings, (form.factor_covariance + form.factor_covariance.mT) / 2
    if more := terms - used.shape[1]:
        loadings = np.concatenate([loadings, np.zeros((*loadings.shape[:2], more))], axis=2)
        covariance = block_diagonal(covariance, np.zeros((len(used), more)))
    return FactorForm(loadings, covariance, form.residuals)
