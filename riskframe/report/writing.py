"""A stored run as a page, or as the page's tables."""

from pathlib import Path

import pandas as pd

from riskframe.report.document import Section, Table
from riskframe.report.page import render
from riskframe.report.sections import (
    backtests,
    forecasts,
    making,
    models,
    quality,
    stresses,
    studies,
)
from riskframe.store import Run, open_run, write_csv

__all__ = ["tables", "write_csv", "write_report"]


def write_report(run: Run | str | Path, path: str | Path) -> Path:
    """Write a stored run's report to ``path``: one HTML file that needs no network."""
    run = _opened(run)
    asked = (models, forecasts, backtests, stresses, studies, quality)
    answers = [answer for part in asked for answer in part.answers(run)]
    page = render(run.info["title"], making.extent(run), answers, _sections(run))
    Path(path).write_bytes(page)
    return Path(path)


def tables(run: Run | str | Path) -> dict[str, pd.DataFrame]:
    """Every table of the report by name, with all its rows and columns, unformatted."""
    parts = (part for section in _sections(_opened(run)) for part in section.walk())
    return {part.name: part.frame for part in parts if isinstance(part, Table)}


def _opened(run: Run | str | Path) -> Run:
    return run if isinstance(run, Run) else open_run(run)


def _sections(run: Run) -> list[Section]:
    parts = (forecasts, backtests, stresses, studies, models, quality, making)
    return [section for part in parts if (section := part.section(run))]
