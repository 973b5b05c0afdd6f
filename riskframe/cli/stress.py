"""Print what a holdings file can lose under stress, from a stored run or a file of prices."""

import argparse
import tomllib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from riskframe.cli import portfolios
from riskframe.cli.flags import add_workers
from riskframe.cli.models import open_model
from riskframe.cli.pairs import add_pairs, named_texts
from riskframe.core.amounts import read_amount
from riskframe.core.errors import OptionError
from riskframe.core.options import spelled_by

if TYPE_CHECKING:
    import xarray as xr

    from riskframe.risk.text import Units

_SHARED = ("days", "paths", "confidence", "date", "uncovered", "seed", "series")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments and flags."""
    portfolios.add_inputs(parser)
    add = parser.add_argument
    add("--days", type=int, help="the horizon, in periods of the data (default: 21)")
    add("--paths", type=int, help="for each simulated stress (default: 10000)")
    add("--confidence", type=float, help="of VaR and expected shortfall (default: 0.975)")
    add("--seed", type=int, help="of the paths (default: 0)")
    add("--benchmark", metavar="FILE|ASSET", help="give every loss relative to this")
    add_pairs(parser, "--benchmark-option", "how to read the benchmark's holdings")
    add("--groups", action="append", default=[], metavar="NAME=FILE", help="each asset's group")
    add("--series", metavar="FILE", help="the levels by date of the series that are shocked")
    add("--plugin", action="append", default=[], metavar="FILE", help="run this file of plugins")
    add_workers(parser)
    chosen = parser.add_argument_group(
        "stresses", "Each may be repeated. With none: a standard set."
    )
    for flag, value, text in [
        ("volatility", "TIMES", "multiply every volatility"),
        ("correlation", "MEAN", "move the mean correlation to this"),
        ("specific", "TIMES", "multiply every specific volatility"),
        ("breakdown", "SHARE", "take this off the correlation of the longs with the shorts: 25%%"),
        ("market", "NAME[,KEY=VALUE...]", "simulate it; `riskframe plugins` lists them"),
        ("shock", "ASSET=RETURN[,...]", "carry these moves to the rest: AAPL=-20%%"),
        ("factor-shock", "FACTOR=SIGMAS[,...]", "the same for factors: F1=-3"),
        ("group-shock", "GROUP=RETURN[,...]", "the same for groups: Energy=-20%%"),
        ("currency-shock", "CODE=RETURN[,...]", "the same for currencies: EUR=-10%%"),
        ("series-shock", "NAME=CHANGE[,...]", "the same for series: 10y=+100bp or oil=-20%%"),
        ("unwind", "SIGMAS", "a crowd with a like book sells it"),
        ("episode", "NAME|START:END", "replay it, such as march_2020"),
        ("reverse", "LOSS", "find the most plausible move that loses this: 15%%"),
        ("stress", "TABLE", "any stress, as in a scenario: 'assets={BA=-0.5}, spread=true'"),
    ]:
        chosen.add_argument(f"--{flag}", action="append", default=[], metavar=value, help=text)
    chosen.add_argument("--confined", action="store_true", help="shocks move only what they name")
    portfolios.add_outputs(parser, "the ranking")


def run(args: argparse.Namespace) -> int:
    """Run the command, and give its exit code."""
    with spelled_by(portfolios.flag_for):
        return _run(args)


def _run(args: argparse.Namespace) -> int:
    from riskframe import stresses
    from riskframe.core.text import as_text
    from riskframe.executors import check_workers
    from riskframe.monitoring.limits import path_limits, read_limits
    from riskframe.monitoring.results import limits_text
    from riskframe.monitoring.risk_report import risk_report
    from riskframe.registry import Registry
    from riskframe.store import csv_text

    check_workers(args.workers)
    groups = named_texts("--groups", args.groups)
    portfolios.check_flags(args, *args.plugin, args.benchmark, args.series, *groups.values())
    limits = read_limits([*args.limit, args.limits])
    options = {name: getattr(args, name) for name in _SHARED if getattr(args, name) is not None}
    against = {"benchmark": portfolios.read_benchmark(args), "groups": groups}
    holdings = portfolios.read_holdings_file(args, args.holdings, args.date)
    options["limits"] = path_limits(limits, holdings.value)
    plan = stresses.prepare_stress(_stresses(args), Registry(args.plugin), **options, **against)
    model = open_model(args, lambda template: plan.check(template, holdings), args.workers)
    result = plan.run(model, holdings, args.workers)
    report = risk_report(
        model,
        holdings,
        args.date,
        limits=limits,
        stresses=result,
        uncovered=args.uncovered,
        **against,
    )
    ranking = csv_text(stresses.ranking(result)).encode("utf-8-sig", errors="replace")
    portfolios.write_outputs(args, report, ranking)
    risk = report.risk
    verdicts = as_text({"Limits": limits_text(report.limits, risk.units)})
    parts = as_text({"What was read": risk.read}), _text(result, args.top, risk.units), verdicts
    print("\n\n".join(filter(None, parts)))
    return portfolios.BREACH if report.breached else 0


def _stresses(args: argparse.Namespace) -> list[dict[str, Any]] | None:
    """The stresses that the flags name, after the unstressed market to compare them with."""
    tables: list[dict[str, Any]] = [
        {name: _value(text)}
        for name in ("volatility", "correlation", "specific", "breakdown", "unwind", "reverse")
        for text in getattr(args, name)
    ]
    tables += [_table(f"market={text}") for text in args.market]
    shocks = {"assets": args.shock, "factors": args.factor_shock}
    shocks |= {"groups": args.group_shock, "currencies": args.currency_shock}
    if args.confined and not any(shocks.values()):
        raise OptionError("--confined needs a shock to assets, factors, groups or currencies.")
    for key, texts in shocks.items():
        tables += [{key: _table(text), "confined": args.confined} for text in texts]
    tables += [{"series": _table(text, str.strip)} for text in args.series_shock]
    tables += map(_toml_table, args.stress)
    for text in args.episode:
        start, dated, end = text.partition(":")
        tables.append({"start": start, "end": end} if dated else {"episode": text})
    return [*tables, {}] if tables else None


def _toml_table(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(f"stress = {{{text}}}")["stress"]
    except tomllib.TOMLDecodeError:
        example = "'groups={Energy=-0.2}, correlation=0.9'"
        raise OptionError(f"Cannot read --stress {text!r}. Write TOML, as in {example}.") from None


def _table(text: str, read: Callable[[str], Any] | None = None) -> dict[str, Any]:
    pairs = [part.rpartition("=") for part in text.split(",")]
    if not all(key.strip() for key, _, _ in pairs):
        raise OptionError(f"Cannot read {text!r}: write NAME=VALUE, with commas between pairs.")
    return {key.strip(): (read or _value)(value) for key, _, value in pairs}


def _value(text: str) -> Any:
    """A number, where 15% is 0.15. Anything else is left for its option to convert."""
    text = text.strip()
    if text.isdecimal():
        return int(text)
    amount = read_amount(text)
    return text if amount is None or amount.is_money else amount.number


def _text(result: "xr.Dataset", top: int, units: "Units") -> str:
    from riskframe import stresses
    from riskframe.core.text import as_text, printable

    ranked, about = stresses.ranking(result), result.attrs
    worst = ranked.index[0]
    names = {"expected_shortfall_error": "error", "value_at_risk": "VaR"}
    names["tail_drawdown"] = "drawdown"
    table = ranked[["days", "loss", *names]].rename(columns=names)
    if capital := about.get("capital"):
        table.insert(2, "money", (capital * ranked["loss"]).map("{:,.0f}".format))
    against = f" against {about['benchmark']}" if "benchmark" in about else ""
    tables = {
        f"Losses{against} from the close of {about['date']}, worst first. A simulated loss is the "
        f"expected shortfall at {100 * about['confidence']:g}%, with its Monte Carlo error.": table,
        "The chance of breaching each limit": ranked[result["limit"].values].dropna(how="all"),
        f"Positions behind the worst loss{units.suffix}": units.show(
            stresses.contributors(result, worst, "asset", top)
        ),
        f"Factors behind the worst loss{units.suffix}": units.show(
            stresses.contributors(result, worst, "factor", top)
        ),
    }
    for by in stresses.groupings(result):
        parts = stresses.contributors(result, worst, by, top)
        tables[f"The worst loss by {by}{units.suffix}"] = units.show(parts)
    for name in result["passed_on"].dropna("stress")["stress"].values if "node" in result else ():
        tables[f"Who passes on {name!r}"] = stresses.contagion(result, name).head(top)
    notes = [f"{name}: {text}" for name, text in ranked["description"].items()]
    lines = (f"  {printable(note)}" for note in notes)
    return "\n".join([as_text(tables), "", "What each stress is", *lines])
