"""Report the risk of a holdings file, from a stored run or a file of prices."""

import argparse
from pathlib import Path
from typing import Any

from riskframe.cli import portfolios
from riskframe.cli.models import open_model
from riskframe.cli.pairs import add_pairs
from riskframe.core.errors import OptionError
from riskframe.core.options import spelled_by


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments and flags."""
    portfolios.add_inputs(parser)
    add = parser.add_argument_group("the questions").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--benchmark", metavar="FILE|ASSET", help="holdings, a series, an asset or equal_weight")
    add_pairs(parser, "--benchmark-option", "how to read the benchmark's holdings")
    add("--level", type=float, default=0.99, help="of VaR and expected shortfall (default: 0.99)")
    add("--horizon", type=int, default=1, help="in periods of the data (default: 1)")
    add("--by", **repeated, metavar="NAME|FILE", help="group by a column, book or a file of groups")
    add("--sectors", type=Path, metavar="FILE", help="each asset's sector")
    add("--since", metavar="DATE", help="explain the change since then (default: the close before)")
    add("--earlier-holdings", type=Path, metavar="FILE", help="what was held then, or its --json")
    add("--trades", type=Path, metavar="FILE", help="show the risk after these trades")
    add_pairs(parser, "--trades-option", "how to read the trades, such as values=shares")
    add("--hedge", **repeated, metavar="ASSET[,...]", help="find the best hedge from these")
    add("--volumes", type=Path, metavar="FILE", help="shares traded, for the days to liquidate")
    add("--participation", type=float, default=0.2, help="the share of volume (default: 0.2)")
    add("--history", type=Path, metavar="FILE|DIR", help="past holdings, to backtest the VaR")
    add(
        "--stresses",
        choices=["quick", "standard", "none"],
        default="quick",
        help="(default: quick)",
    )
    add("--factor-returns", type=Path, metavar="FILE", help="named returns, to describe factors")
    portfolios.add_outputs(parser, "every table, with a line for each cell")


def run(args: argparse.Namespace) -> int:
    """Run the command, and give its exit code."""
    with spelled_by(portfolios.flag_for):
        return _run(args)


def _run(args: argparse.Namespace) -> int:
    from riskframe.core.dates import as_date
    from riskframe.core.model import row_of
    from riskframe.forecast.tails import check_tail
    from riskframe.monitoring.limits import read_limits
    from riskframe.monitoring.risk_report import risk_report
    from riskframe.risk.benchmarks import as_benchmark
    from riskframe.risk.holdings import check_holdings

    check_tail(args.level, args.horizon)
    since = args.since and as_date(args.since, "--since")
    files = [args.sectors, args.trades, args.volumes, args.history, args.factor_returns]
    from_json = args.earlier_holdings and args.earlier_holdings.suffix.lower() == ".json"
    files += [] if from_json else [args.earlier_holdings]
    portfolios.check_flags(args, args.benchmark, *args.by, *files)
    for path in filter(None, [*files, args.earlier_holdings]):
        if not path.expanduser().exists():
            raise OptionError(f"There is no file {path}.")
    limits = read_limits([*args.limit, args.limits])

    holdings, earlier = portfolios.read_holdings_file(args, args.holdings, args.date), None
    if from_json:
        earlier = portfolios.earlier_report(args.earlier_holdings)
    elif args.earlier_holdings:
        earlier = portfolios.read_holdings_file(args, args.earlier_holdings, since)
    benchmark, trades, history = portfolios.read_benchmark(args), _trades(args), _history(args)
    model = open_model(
        args, lambda template: check_holdings(template, holdings, args.date, args.uncovered)
    )
    if benchmark is not None:
        with portfolios.read_as("--benchmark-option"):
            today = as_benchmark(benchmark, model, row_of(model, args.date))
        # A file of several dates may be wanted for the earlier one too.
        benchmark = benchmark if since or earlier else today
    report = risk_report(
        model,
        holdings,
        args.date,
        benchmark=benchmark,
        limits=limits,
        by=args.by or None,
        groups={"sector": args.sectors} if args.sectors else None,
        since=since,
        earlier_holdings=earlier,
        stresses=args.stresses,
        trades=trades,
        hedge=[name.strip() for text in args.hedge for name in text.split(",")] or None,
        volumes=args.volumes,
        participation=args.participation,
        history=history,
        level=args.level,
        horizon=args.horizon,
        uncovered=args.uncovered,
        factor_returns=args.factor_returns,
    )
    portfolios.write_outputs(args, report)
    print(report.text(args.top))
    return portfolios.BREACH if report.breached else 0


def _trades(args: argparse.Namespace) -> Any:
    from riskframe.data.load_portfolio import read_positions

    if args.trades is None:
        return None
    with portfolios.read_as("--trades-option", ("mapping",)):
        return read_positions(args.trades, {"lots": True} | dict(args.trades_option), args.mapping)


def _history(args: argparse.Namespace) -> Any:
    """Past holdings, which are read as today's are."""
    if args.history is None:
        return None
    from riskframe.data.holdings_history import read_history

    options = dict(args.holdings_option) | ({"mapping": args.mapping} if args.mapping else {})
    with portfolios.read_as("--holdings-option", ("mapping",)):
        return read_history(args.history, options)
