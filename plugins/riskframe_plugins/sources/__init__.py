"""The built-in sources."""

import riskframe as rf


@rf.hookimpl
def riskframe_sources() -> list[type]:
    return []
