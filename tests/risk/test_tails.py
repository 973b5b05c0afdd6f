import numpy as np
import pytest
from scipy.signal import lfilter

import riskframe as rf
from riskframe.risk.tails import compounded, tail_multipliers

SHAPE = 5000, 40


def shocks(kind):
    rng = np.random.default_rng(0)
    fat = rng.standard_t(5, SHAPE)
    skewed = np.where(fat < 0, 1.3 * fat, fat)
    drawn = {"normal": rng.standard_normal(SHAPE), "fat": fat, "left": skewed, "right": -skewed}[
        kind
    ]
    return (drawn - drawn.mean()) / drawn.std()


@pytest.mark.parametrize("kind", ["normal", "fat", "left", "right"])
@pytest.mark.parametrize("level", [0.95, 0.99])
def test_var_and_shortfall_learn_the_shape(kind, level):
    returns = shocks(kind)
    _, var, es = (part[1000:-1] for part in tail_multipliers(0.01 * returns, level))
    losses = -returns[1001:]
    assert (losses > var).mean() == pytest.approx(1 - level, rel=0.35)
    assert (losses / es)[losses > var].mean() == pytest.approx(1, abs=0.1)


def test_stale_prices_have_more_long_run_risk_than_the_root_of_time():
    returns = lfilter([1], [1, -0.4], shocks("normal"), axis=0)
    truth = returns.reshape(-1, 10, SHAPE[1]).sum(axis=1).std() / returns.std()
    assert truth > 1.4 * 10**0.5
    assert tail_multipliers(returns, horizon=10).volatility[-1].mean() == pytest.approx(
        truth, rel=0.15
    )


def test_a_storm_is_expected_to_pass_and_a_calm_to_end():
    returns = shocks("normal")[:, :2]
    returns[-60:] *= [4, 0.25]
    storm, calm = tail_multipliers(returns, horizon=21).volatility[-1] / 21**0.5
    assert storm < 0.9
    assert calm > 1.05


def test_long_horizon_var_under_clustered_volatility():
    noise, variance = shocks("left"), np.ones(SHAPE)
    for day in range(1, len(noise)):
        variance[day] = 0.02 + variance[day - 1] * (0.9 + 0.08 * noise[day - 1] ** 2)
    returns = noise * variance**0.5
    var = tail_multipliers(returns, horizon=10).var[:-10] * variance[1:-9] ** 0.5
    totals = returns.cumsum(axis=0)
    assert 0.007 < (totals[10:] - totals[:-10] < -var)[500:].mean() < 0.013


@pytest.mark.parametrize("horizon", [1, 10])
def test_later_returns_change_nothing(horizon):
    returns = shocks("fat")[:400, 0]
    returns[50:60] = np.nan
    whole, cut = (
        np.array(tail_multipliers(part, horizon=horizon)) for part in (returns, returns[:300])
    )
    np.testing.assert_array_equal(whole[:, :300], cut)


@pytest.mark.parametrize("history", [np.full(3, np.nan), np.zeros(100)])
def test_no_history_gives_a_fat_tailed_prior(history):
    volatility, var, es = (part[-1] for part in tail_multipliers(history, horizon=4))
    assert volatility == pytest.approx(2)
    assert 2 * 2.5 < var < es < 2 * 4


@pytest.mark.parametrize(
    "options", [{"level": 99}, {"level": 0.01}, {"horizon": 0}, {"horizon": 1.5}]
)
def test_meaningless_options_are_refused(options):
    with pytest.raises(rf.OptionError, match=next(iter(options))):
        tail_multipliers(np.zeros(5), **options)


def test_a_short_history_leans_on_which_way_the_book_faces():
    market, other = shocks("normal")[:15, :2].T
    long, neutral, short = tail_multipliers(np.c_[market, other, -market], market=market).var[-1]
    assert long > neutral > short


def test_compounding_is_that_of_equal_steps():
    books = np.array([[2.0, -2.0, 1.0, 0.0], [0.0, 0.0, -1.0, 0.0]])
    expected = [2 * (1 - 0.95**10), 2 * (1.05**10 - 1), 1, 1]
    np.testing.assert_allclose(compounded(1.0, books, 10), expected)
    np.testing.assert_allclose(compounded(0.1, books, 1), 0.1)
