"""What `risk` and `stress` share: the holdings, the limits and the output files."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riskframe.cli.models import add_model, add_model_options
from riskframe.cli.outputs import check_outputs
from riskframe.cli.pairs import add_pairs, as_pair, named_texts
from riskframe.core.amounts import read_amount
from riskframe.core.errors import DataError, OptionError
from riskframe.core.options import spelled_by

if TYPE_CHECKING:
    from riskframe.core.portfolio import Portfolio
    from riskframe.monitoring.results import RiskReport

#: The exit code of a command that finds a limit breached.
BREACH = 3
OUTPUTS = ("json", "csv", "xlsx", "html")
#: The flags of options that have another name in Python.
_FLAGS = {"proxies": "--proxy HOLDING=ASSET", "earlier_weights": "--earlier-holdings"}


def add_inputs(parser: ArgumentParser) -> None:
    """Add the holdings, the model, and the flags that say how to read them."""
    add = parser.add_argument
    add("holdings", type=Path, help="a broker's file, or assets with weights, values or shares")
    add_model(parser)
    add("--date", help="the close from which to look ahead, YYYY-MM-DD (default: the last)")
    add("--top", type=int, default=10, help="rows to show in each table (default: 10)")
    add = parser.add_argument_group("the holdings").add_argument
    add("--capital", metavar="MONEY", help="the portfolio's value, where the file does not say")
    add("--mapping", type=Path, metavar="FILE", help="the model's label for a ticker, ISIN or name")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--proxy", **repeated, metavar="HOLDING=ASSET", help="treat a holding as this asset")
    add("--look-through", **repeated, metavar="FUND=FILE", help="replace a fund by its holdings")
    add(
        "--uncovered",
        choices=["error", "proxy", "drop"],
        default="error",
        help="for holdings with no forecast: stop, use a typical asset's risk, or leave them out",
    )
    add_pairs(parser, "--holdings-option", "how to read the holdings, such as values=percent")
    add_model_options(parser)


def add_outputs(parser: ArgumentParser, csv: str) -> None:
    """Add the limits and the files to write. ``csv`` says what that format holds."""
    add = parser.add_argument_group("limits", f"A breach gives exit code {BREACH}.").add_argument
    examples = "such as value_at_risk=2%%, stress_loss=20%%, position=5%% or sector:Energy=2%%:8%%"
    add("--limit", action="append", default=[], metavar="MEASURE=LEVEL", help=examples)
    add("--limits", type=Path, metavar="FILE", help="the same, from TOML or a table")
    add = parser.add_argument_group("files to write").add_argument
    add("--html", type=Path, metavar="FILE", help="a short page that needs no network")
    add("--xlsx", "--excel", type=Path, metavar="FILE", help="a workbook of every table")
    add("--json", type=Path, metavar="FILE", help="the figures and every table")
    add("--csv", type=Path, metavar="FILE", help=csv)
    add("--overwrite", action="store_true", help="replace those files if they exist")


def check_flags(args: Namespace, *inputs: Any) -> None:
    """Refuse flags that cannot work, before any file is read. No output may be an input."""
    from riskframe.core.dates import as_date

    if args.top < 1:
        raise OptionError(f"--top must be 1 or more, not {args.top}.")
    if args.date:
        as_date(args.date, "--date")
    funds = named_texts("--look-through", args.look_through).values()
    given = [args.holdings, args.prices, args.mapping, args.limits, *funds, *inputs]
    check_outputs(args, OUTPUTS, given)


def flag_for(option: str, value: Any) -> str | None:
    """The flag of an option that has another name in Python."""
    return _FLAGS.get(option)


def read_holdings_file(args: Namespace, path: Path, date: Any) -> Portfolio:
    """A holdings file, as the flags say. Of several dates, the last up to ``date`` counts."""
    from riskframe.data.holdings.sections import SeveralDates
    from riskframe.data.load_portfolio import load_portfolio, read_pairs

    named = [text for text in args.proxy if "=" in text or not Path(text).is_file()]
    proxies = named_texts("--proxy", named)
    for file in (text for text in args.proxy if text not in named):
        proxies = read_pairs(file) | proxies
    options = {
        "date": date,
        "capital": args.capital and _money(args.capital),
        "mapping": args.mapping,
        "proxies": proxies or None,
        "look_through": named_texts("--look-through", args.look_through) or None,
    }
    try:
        with read_as("--holdings-option", ("date", "capital", "mapping")):
            return load_portfolio(path, **options | dict(args.holdings_option))
    except SeveralDates:
        raise DataError(
            f"{path} holds several dates, so it is no list of holdings. If it holds the prices, "
            "swap the two files: the holdings come first. Otherwise choose a date with --date."
        ) from None


def read_as(flag: str, own: tuple[str, ...] = ()) -> AbstractContextManager[None]:
    """In the block, errors name a reader's options through ``flag``, but for those in ``own``."""
    return spelled_by(partial(_loader_flag, flag, own))


def read_benchmark(args: Namespace) -> Any:
    """The benchmark as `rf.portfolio_risk` takes it. A file is read here if it has options."""
    from riskframe.data.load_portfolio import load_portfolio

    if not args.benchmark_option:
        return args.benchmark
    if not args.benchmark:
        raise OptionError("--benchmark-option needs --benchmark.")
    with read_as("--benchmark-option"):
        return load_portfolio(args.benchmark, **{"date": args.date} | dict(args.benchmark_option))


def earlier_report(path: Path) -> Portfolio:
    """The holdings in a JSON file that one of these commands wrote, with its date."""
    from riskframe.core.portfolio import Portfolio

    try:
        document = json.loads(path.read_text("utf-8"))
        key = "weight" if document["benchmark"] is None else "portfolio_weight"
        sizes = {row["asset"]: row[key] for row in document["positions"] if row[key]}
        return Portfolio(sizes, "weights", 0.0, document["capital"], date=document["date"])
    except (ValueError, KeyError, TypeError):
        raise DataError(f"{path} is not a report that --json wrote.") from None


def write_outputs(args: Namespace, report: RiskReport, csv: bytes | None = None) -> None:
    """Write the files that the flags name. ``csv`` is that file, if it is not every table."""
    from riskframe.store.files import local_path, write_whole

    wanted = [name for name in OUTPUTS if getattr(args, name)]
    if not wanted:
        return
    tables = report.tables(args.top if wanted == ["html"] else None)
    contents = {}
    for name in wanted:
        if name == "html":
            from riskframe.report.page import render
            from riskframe.report.sections.portfolios import page_of

            contents[name] = render(page_of(tables))
        else:
            from riskframe.report.exporting import encoded

            contents[name] = csv if name == "csv" and csv else encoded(tables, f".{name}")
    for name, content in contents.items():
        write_whole(local_path(getattr(args, name)), content)


def _loader_flag(flag: str, own: tuple[str, ...], option: str, value: Any) -> str | None:
    from riskframe.core.options import parameters
    from riskframe.data.holdings.options import HoldingsOptions
    from riskframe.data.tables import Reading

    known = [*parameters(HoldingsOptions), *parameters(Reading), "sheet", "encoding", "separator"]
    return as_pair(flag, option, value) if option in known and option not in own else None


def _money(text: str) -> float:
    if (amount := read_amount(text)) is None or amount.is_fraction:
        raise OptionError(f"--capital must be an amount such as 2500000 or 2.5m, not {text!r}.")
    return amount.number
