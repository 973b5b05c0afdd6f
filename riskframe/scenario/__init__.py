"""Scenarios: a TOML file is checked whole, run into a folder, and kept up to date."""

from riskframe.scenario.runner import DEMO, rebuild_report, run, update

__all__ = ["DEMO", "rebuild_report", "run", "update"]
