"""Which rows are trading days, and how many trading days each return covers."""

import numpy as np

from riskframe.core.listing import GRACE, interrupted, last_true

DAY = np.timedelta64(1, "D")
#: Dates further apart than this many days are weeks, months or longer.
DAILY = 4
#: A weekday is a holiday when fewer than this share of the live assets moved...
HOLIDAY_SHARE = 0.1
#: ...and there are enough of them for that not to be chance.
HOLIDAY_ASSETS = 5
#: So many days in a row with no rows are a holiday, whose move counts as one day's.
LONGEST_HOLIDAY = 4
#: The most periods that a gap counts for, so that two of them fit in a span.
MOST_PERIODS = 16_000


def open_days(dates: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """Which rows the market was open on, judged by each row and the few before it.

    A weekend row is open when most live assets moved, as on a calendar of cryptocurrencies.
    """
    moving = (returns != 0) & ~np.isnan(returns)
    moved = np.count_nonzero(moving, axis=1)
    weekend = ~np.is_busday(dates.astype("datetime64[D]"))
    share = np.where(weekend, 0.5, HOLIDAY_SHARE)
    is_open = np.ones(len(dates), bool)
    for row in np.flatnonzero(moved <= share * returns.shape[1]):
        live = np.count_nonzero(moving[max(0, row - GRACE) : row + 1].any(axis=0))
        filled = moved[row] == 0 and not np.isnan(returns[row]).all()
        if live >= (1 if weekend[row] else 2 if filled else HOLIDAY_ASSETS):
            is_open[row] = moved[row] > share[row] * live
    return is_open


def on_open_days(returns: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """The open rows, with any move on a closed row compounded into the asset's next return."""
    if is_open.all():
        return returns
    merged = returns.copy()
    owed = np.zeros(returns.shape[1])
    for row in range(is_open.argmin(), len(returns)):
        if is_open[row] and not owed.any():
            continue
        priced = ~np.isnan(merged[row])
        merged[row] += owed * (1 + merged[row])
        owed = np.where(priced, 0 if is_open[row] else merged[row], owed)
    return merged[is_open]


def spans(dates: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The periods that each return covers: 1, plus those that the asset missed before it.

    It misses a weekday row on which it has no return, and the periods of a closure.
    """
    priced, (daily, closed) = ~np.isnan(returns), _closures(dates.astype("datetime64[D]"))
    span = priced * (1 + closed[:, None]).astype(np.int16)
    gappy = interrupted(priced)
    priced = priced[:, gappy]
    rows, columns = np.nonzero(priced[1:] > priced[:-1])
    if len(rows):
        # Weeks and months may end on any day.
        counted = np.is_busday(dates.astype("datetime64[D]")) | ~daily
        count = np.cumsum(counted + closed)
        last = last_true(priced)[rows, columns]
        missed = np.where(last >= 0, count[rows] - count[last], 0)
        span[rows + 1, gappy[columns]] += missed.clip(max=MOST_PERIODS).astype(np.int16)
    return span


def _closures(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether the rows up to each date are daily, and the periods before it that have no row.

    The usual step is the median of the last few, so a change of frequency is no lasting closure.
    """
    if len(days) < 2:
        return np.ones(len(days), bool), np.zeros(len(days), int)
    steps = np.diff(days).astype(int)
    latest = np.lib.stride_tricks.sliding_window_view(np.pad(steps, (8, 0), "edge"), 9)
    usual, weekdays = np.median(latest, axis=1), np.busday_count(days[:-1] + DAY, days[1:])
    daily = usual <= DAILY
    missed = np.where(daily, weekdays * (weekdays > LONGEST_HOLIDAY), steps / usual - 0.75)
    return np.append(daily[0], daily), np.append(0, missed.clip(0, MOST_PERIODS)).astype(int)


def infer_periods_per_year(dates: np.ndarray, returns: np.ndarray) -> int:
    """252 or 365 for daily data, 52 for weekly, 12 for monthly, and so on."""
    if len(dates) < 2:
        return 252
    step = float(np.median(np.diff(dates) / DAY))
    if step > DAILY:
        return min((52, 26, 12, 4, 2, 1), key=lambda periods: abs(np.log(step * periods / 365)))
    weekend = ~np.is_busday(dates.astype("datetime64[D]"))
    return (
        365 if weekend.mean() > 0.24 and weekend[open_days(dates, returns)].mean() > 0.24 else 252
    )
