"""The contract of a source of returns."""

from typing import Any, Protocol


class Source(Protocol):
    """Loads returns.

    A source that reads a file format subclasses `riskframe.data.tables.FileSource` instead. It
    only hands over the cells; dates, numbers, layouts and prices are then read as in any file.
    """

    def load(self) -> Any:
        """Simple returns by date and asset, NaN where there is none: a DataArray or a frame.

        A source that has prices returns ``rf.load(prices, values="prices")``.
        """
        ...
