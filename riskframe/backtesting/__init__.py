"""Backtests: strategies, the ledger, constraints, attribution and summary tables."""
