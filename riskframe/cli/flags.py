"""Flags that several commands share."""

from argparse import ArgumentParser


def add_workers(parser: ArgumentParser) -> None:
    """Add ``--workers`` and ``--scheduler``. Either one sets ``args.workers``."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="local workers (default: all cores)"
    )
    where.add_argument(
        "--scheduler", dest="workers", metavar="ADDRESS", help="run the tasks on a Dask cluster"
    )
