"""The backtests side by side, and a tear sheet for each."""

import calendar
import json

import pandas as pd
import xarray as xr

from riskframe import backtesting
from riskframe.backtesting import COLUMNS
from riskframe.report.document import (
    Answer,
    Column,
    Facts,
    Mood,
    Section,
    Table,
    cell,
    counted,
    exposure,
    joined,
    options_text,
)
from riskframe.report.figures import backtests as figures
from riskframe.store import Run

TITLE = "Backtests"
#: The most tear sheets on a page, and the most lines in the chart of values.
SHEETS, LINES = 8, 60


def answers(run: Run) -> list[Answer]:
    """How the best strategy did, whether that could be luck, and who failed."""
    if "backtests" not in run.tables:
        return []
    table = _by_sharpe(run)
    name, best = table.index[0], table.iloc[0]
    earned = f"{cell(best['net_return'], '.1%')} a year after costs"
    headline = f"“{name}” returned {earned}."
    if len(table) > 1:
        headline = f"“{name}” had the highest Sharpe ratio of {len(table)}, and returned {earned}."
    sure = best["deflated_sharpe"] >= 0.95
    detail = (
        f"From {cell(best['start'])} to {cell(best['end'])} its volatility was "
        f"{cell(best['volatility'], '.1%')}, its worst drawdown "
        f"{cell(-best['max_drawdown'], '.1%')} and its Sharpe ratio {cell(best['sharpe'], '.2f')} "
        f"(standard error {cell(best['sharpe_error'], '.2f')}). "
    )
    if best["sharpe"] <= 0:
        detail += "No strategy beat cash. " if len(table) > 1 else "It did not beat cash. "
    elif pd.notna(best["deflated_sharpe"]):
        trials = f" after allowing for {len(table)} trials" * (len(table) > 1)
        detail += f"That is {'' if sure else 'not '}significantly above zero{trials}. "
    if pd.notna(active := best.get("active_return")):
        side = "ahead of" if active >= 0 else "behind"
        detail += f"It was {abs(active):.1%} a year {side} its benchmark. "
    if abs(best["bias"] - 1) > 0.25:
        detail += f"Its risk was {best['bias']:.2f} times the forecast. "
    if len(table) > 1:
        low, high = (cell(table["net_return"].iloc[1:].agg(end), ".1%") for end in ("min", "max"))
        spread = low if low == high else f"{low} to {high}"
        detail += f"The other{'s' * (len(table) > 2)} returned {spread} a year. "
    mood: Mood = "good" if sure else "plain"
    if len(ruined := table.index[table["ruined"].fillna("") != ""]):
        mood = "bad"
        detail += joined(f"“{name}”" for name in ruined) + " lost everything."
    return [Answer("How did the strategies do?", headline, detail.strip(), mood, TITLE)]


def section(run: Run) -> Section | None:
    """The comparison, the episodes, the conventions and the tear sheets."""
    if "backtests" not in run.tables:
        return None
    table = _by_sharpe(run)
    results = {name: run.backtests[name] for name in table.index}
    same = len(table[["start", "end"]].drop_duplicates()) == 1
    dates = () if same else ("start", "end")
    lead = "Returns are after costs, and figures are annualised. " + (
        f"The tables cover {cell(table['start'].iloc[0])} to {cell(table['end'].iloc[0])}."
        if same
        else "The backtests cover different dates, so compare them with care."
    )
    returns = ("net_return", "gross_return", "volatility", "sharpe", "sharpe_error")
    rest = ("deflated_sharpe", "max_drawdown", "turnover", "costs", "ruined")
    risks = ("predicted_volatility", "volatility", "bias", "var_exceptions", "var_expected")
    relative = ("active_return", "tracking_error", "information_ratio", "beta")
    risk_table = table[[name for name in (*risks, *relative) if name in table]]
    parts: list = [
        Table(
            "backtests",
            "Side by side",
            "The highest Sharpe ratio first. The deflated Sharpe ratio is the probability that "
            f"the true ratio is above zero, allowing for {counted(len(table), 'trial')}: below "
            "0.95, the result may be luck.",
            table,
            _columns("backtest", *dates, *returns, *rest),
        ),
        Table(
            "backtest risk",
            "Risk against its forecast" + ", and against the benchmark" * ("beta" in table),
            "Realised over predicted compares each return with its own forecast, so it is not the "
            "ratio of the two volatilities. It should be near 1, and exceptions near the number "
            "expected.",
            risk_table,
            _columns("backtest", *risks, *relative),
        ),
    ]
    if len(table) > 1:
        drawn = dict(list(results.items())[:LINES])
        parts += [figures.value.plot(drawn), figures.sharpe_ratios.plot(table)]
        lead += f" The chart of values has the best {LINES}." * (len(table) > LINES)
    shared = _shared(results)
    common = Facts("Conventions" + ", common to all" * (len(results) > 1), shared)
    parts += [*_episodes(run, table.index), common]
    shown = _with_sheets(results)
    if len(shown) < len(results):
        lead += (
            f" Tear sheets follow for {len(shown)} of the {len(results):,}: the best of each "
            "strategy, the worst of all, and the next best. rf.report draws any of the others."
        )
    return Section(TITLE, lead, parts + [_sheet(name, results[name], shared) for name in shown])


def _by_sharpe(run: Run) -> pd.DataFrame:
    return run.tables["backtests"].sort_values("sharpe", ascending=False, kind="stable")


def _columns(*names: str) -> dict[str, Column]:
    return {name: COLUMNS[name] for name in names}


def _with_sheets(results: dict[str, xr.Dataset]) -> list[str]:
    """The best of each of the scenario's backtests, then the worst of all, then the next best."""
    leaders: dict[str, str] = {}
    for name, result in results.items():
        leaders.setdefault(result.attrs["backtest"], name)
    chosen = list(dict.fromkeys([*leaders.values(), list(results)[-1], *results]))[:SHEETS]
    return [name for name in results if name in chosen]


def _episodes(run: Run, order: pd.Index) -> list[Table]:
    if (table := run.tables.get("episodes")) is None:
        return []
    table = table.iloc[order.get_indexer(table["backtest"]).argsort(kind="stable")]
    starts = table.groupby("episode")["start"].transform("min")
    table = table.assign(first=starts).sort_values(["first", "episode"], kind="stable")
    table = table.drop(columns="first").reset_index(drop=True)
    names = ("start", "end", "total_return", "volatility", "max_drawdown", "var_exceptions")
    note = "Returns are over the episode, and not annualised."
    columns = _columns("episode", "backtest", *names, "complete")
    if len(table) <= 32:
        return [Table("episodes", "In episodes", note, table, columns)]
    labels = table["episode"].unique()
    wide = table.pivot(index="backtest", columns="episode", values="total_return")
    wide = wide.reindex(index=order, columns=labels)
    columns = _columns("backtest") | {label: (label, ".1%") for label in labels[:10]}
    note += " The CSV has every episode, with its dates, volatility and drawdown."
    return [Table("episodes", "Return in each episode", note, table, columns, digest=wide)]


def _shared(results: dict[str, xr.Dataset]) -> dict[str, str]:
    """The conventions that all follow. Each tear sheet states those of its own."""
    first, *others = map(_stated, results.values())
    return {key: words for key, words in first.items() if all(o.get(key) == words for o in others)}


def _stated(result: xr.Dataset) -> dict[str, str]:
    stated = json.loads(result.attrs["conventions"])
    return {topic.capitalize(): words for topic, words in stated.items()}


def _sheet(name: str, result: xr.Dataset, shared: dict[str, str]) -> Section:
    held = result["weights"][-1].to_series()
    result = result.drop_vars(["weights", "exposures"]).compute()
    dates, events = result.get_index("date"), backtesting.events(result)
    options = options_text(json.loads(result.attrs["settings"]))
    lead = (
        f"The strategy {result.attrs['strategy']} on the model {result.attrs['model']}"
        f"{f', with {options}' * bool(options)}. From {cell(dates[0])} to {cell(dates[-1])}, a "
        f"value of 1 became {float(result['nav'][-1]):,.2f}."
    )
    if result.attrs["ruined"]:
        lead += f" It lost everything on {result.attrs['ruined']}, and the backtest ends there."
    elif len(held := held[held.abs() > 5e-6]):
        largest = held[held.abs().nlargest(3).index]
        lead += (
            f" It ended with {exposure(held.to_numpy())}. The largest: "
            f"{joined(f'{asset} ({weight:.1%})' for asset, weight in largest.items())}."
        )
    charts = (figures.value, figures.drawdown, figures.attribution, figures.turnover)
    parts: list = [chart.plot(result) for chart in charts]
    if result["value_at_risk"].notnull().any():
        parts += [figures.backtest_risk.plot(result), figures.var_exceptions.plot(result)]
    sources = backtesting.attribution_table(result)
    months = dict.fromkeys(calendar.month_abbr[1:], ".1%")
    parts += [
        Table(
            f"attribution {name}",
            "Attribution",
            "Contributions add up to the total return, and shares of variance to 100%.",
            sources,
            {"source": ("Source", "")} | _columns("contribution", "annual_return", "risk_share"),
            wide=False,
            digest=_folded(sources, result.sizes["part"]),
        ),
        Table(
            f"drawdowns {name}",
            "Deepest drawdowns",
            "One with no date of recovery had not ended when the backtest did.",
            backtesting.drawdowns(result),
            _columns("peak", "trough", "recovery", "depth"),
            wide=False,
        ),
        Table(
            f"calendar {name}",
            "Net return by month",
            "The first and last years may be partial.",
            backtesting.calendar_returns(result).rename(columns={"year": "whole_year"}),
            {"year": ("Year", "")}
            | {month: (month, spec) for month, spec in months.items()}
            | {"whole_year": ("Whole year", ".1%")},
        ),
    ]
    if len(events):
        counts = ", ".join(f"{event}: {n:,}" for event, n in events["event"].value_counts().items())
        columns = {key: (key.capitalize(), "") for key in events} | {"weight": ("Weight", ".2%")}
        events = events.sort_values("weight", key=abs, ascending=False, na_position="first")
        note = f"The largest first ({counts})."
        parts.append(Table(f"events {name}", "Events", note, events, columns, 5))
    if own := {key: words for key, words in _stated(result).items() if key not in shared}:
        parts.append(Facts("Its own conventions", own))
    return Section(f"Tear sheet: {name}", lead, parts)


def _folded(table: pd.DataFrame, fixed: int, most: int = 4) -> pd.DataFrame:
    """The attribution table, with the smaller factors in one row and no empty sources.

    Its last ``fixed`` rows are not factors.
    """
    factors, others = table.iloc[:-fixed], table.iloc[-fixed:]
    if len(factors) > most + 1:
        largest = factors["risk_share"].abs().nlargest(most).index
        rest = factors.drop(largest).sum().to_frame(f"{len(factors) - most} other factors").T
        factors = pd.concat([factors.loc[largest], rest])
    others = others[(others["contribution"] != 0) | (others.index == "total")]
    others = others.rename(index=figures.PARTS | {"total": "Total"})
    return pd.concat([factors, others]).rename_axis("source")
