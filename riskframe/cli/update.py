"""Add new dates and listings to a stored run."""

from argparse import ArgumentParser, Namespace

from riskframe.cli.flags import add_workers
from riskframe.cli.run import add_reading


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="the run's folder")
    parser.add_argument("--data", metavar="FILE", help="the data (default: the run's own source)")
    parser.add_argument("--report", action="store_true", help="draw the report again too")
    parser.add_argument("--refit", action="store_true", help="accept restated history and refit")
    parser.add_argument("--tolerance", type=float, help="how far rounding may move a past return")
    add_reading(parser)
    add_workers(parser)


def run(args: Namespace) -> None:
    import riskframe as rf

    before = rf.open_run(args.folder).info
    options = {"refit": args.refit, "report": args.report, "workers": args.workers}
    if args.tolerance is not None:
        options["tolerance"] = args.tolerance
    result = rf.update(args.folder, args.data, reading=dict(args.prices_option), **options)
    info = result.info
    if info == before and not args.refit:
        print(f"There are no dates after {info['last_date']}. The run is unchanged.")
        if end := result.scenario["data"].get("end"):
            print(f"Its scenario sets data.end to {end}. To go on, add --prices-option end=DATE.")
    else:
        dates, assets = (info[name] - before[name] for name in ("dates", "assets"))
        print(f"The run now goes to {info['last_date']} (dates {dates:+,}, assets {assets:+,}).")
        if refitted := [name for name, kept in info["dates_kept"].items() if not kept]:
            print(f"Fitted from the start: {', '.join(refitted)}.")
        if not args.report:
            print("The old report is withdrawn. Draw the new one with `riskframe report`.")
    if args.report:
        print(f"Report: {result.path / 'report.html'}")
