"""Compare models, backtest and stress on a built-in market, with no network."""

from argparse import ArgumentParser, Namespace

from riskframe.cli.run import add_output, run_scenario


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser)


def run(args: Namespace) -> None:
    from riskframe.scenario import DEMO

    run_scenario(DEMO, args)
