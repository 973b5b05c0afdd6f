"""Scoring models: metrics by date, the tests of a forecast, and a ranking of several."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
