"""Doing a scenario's work in a draft, and putting the finished run in place."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

import tomli_w
import xarray as xr

from riskframe.executors import Workers, connected
from riskframe.scenario.backtests import run_backtests
from riskframe.scenario.checking import digest
from riskframe.scenario.data import describe, store_data
from riskframe.scenario.factors import factor_table
from riskframe.scenario.job import Job
from riskframe.scenario.models import fit_model
from riskframe.scenario.scenario import Scenario
from riskframe.scenario.scores import rank, score_model
from riskframe.scenario.stresses import run_stresses
from riskframe.scenario.studies import run_studies
from riskframe.store import Run, open_run
from riskframe.store.folder import REPORT, SCENARIO, carry_over_others, write_manifest
from riskframe.store.workspace import Workspace

_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "zarr", "scikit-learn")
_NO_REPORT = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>No current report</title>
<h1>The report has not been drawn</h1>
<p>This run's cubes and tables go to {last}. To draw the report from them, run
<code>riskframe report</code> on this folder.</p></html>
"""


def build(
    workspace: Workspace,
    scenario: Scenario,
    returns: xr.DataArray | None,
    workers: Workers,
    *,
    report: bool,
    earlier: Run | None = None,
    created: str | None = None,
) -> Run:
    """Make the run. ``earlier`` is the same run on the first of these dates, to build on."""
    document, now = scenario.document, datetime.now(UTC).isoformat(timespec="seconds")
    data, kept, code = {}, {}, digest(_plugin_versions(), document.get("plugins"))
    with connected(workers) as workers:
        job = Job(workspace, code, earlier, workers)
        if returns is None:
            workspace.start("studies")
        else:
            data = describe(document["data"], returns)
            kept = _fit_and_score(job, scenario, returns, data)
        if scenario.backtests:
            run_backtests(job, scenario.backtests, scenario.episodes)
        if scenario.stresses:
            run_stresses(job, scenario.stresses)
        run_studies(job, scenario.studies)
    info = {"title": document["title"], "created": created or now, "updated": now}
    info |= {"seed": document["seed"], **data, "dates_kept": kept, "versions": _versions()}
    _finish(job, document, info, report)
    workspace.commit()
    return open_run(workspace.target)


def _fit_and_score(
    job: Job, scenario: Scenario, returns: xr.DataArray, data: dict[str, Any]
) -> dict[str, int]:
    """Store the data, models and metrics, and say how many dates each model took over."""
    plan, document, kept = scenario.planner(returns), scenario.document, {}
    size = scenario.check_against(returns, plan)
    job.workspace.start(
        digest(data, returns.attrs.get("findings"), job.earlier and job.earlier.info)
    )
    if job.earlier is None:
        job.workspace.require_room(size)
    store_data(job, returns)
    for name, model in scenario.models.items():
        kept[name] = fit_model(job, name, model, plan(name))
        score_model(job, name, document["evaluators"], scenario.evaluators, kept[name])
    rank(job, scenario.baselines, min(kept.values()), document["seed"])
    if scenario.likenesses:
        job.tables["factors"] = factor_table(job.models, scenario.likenesses)
    return kept


def draw_report(run: Run, file: Path) -> None:
    """Write a run's report, replacing any older one in one step."""
    from riskframe.report import write_report

    unfinished = file.with_name(f".{file.name}.part")
    try:
        write_report(run, unfinished)
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def _finish(job: Job, document: dict[str, Any], info: dict[str, Any], report: bool) -> None:
    draft = job.workspace.draft
    job.prune()
    job.models.clear()
    (draft / SCENARIO).write_text(tomli_w.dumps(document), encoding="utf-8")
    datasets = {kind: list(parts) for kind, parts in job.parts.items() if parts}
    contents = {"info": info, "scenario": document, "datasets": datasets, "recipes": job.recipes()}
    write_manifest(draft, contents, job.tables)
    if report:
        draw_report(open_run(draft), draft / REPORT)
    else:
        (draft / REPORT).write_text(_NO_REPORT.format(last=info.get("last_date", "its end")))
    carry_over_others(job.workspace.target, draft)


@cache
def _plugin_versions() -> dict[str, str]:
    """The versions of riskframe and of every installed package of plugins."""
    packages = {point.dist for point in entry_points(group="riskframe") if point.dist}
    return dict(sorted((package.name, package.version) for package in packages))


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {**_plugin_versions(), "python": platform.python_version(), **libraries}
