"""Reading tables as people have them. A file format plugs in by subclassing `FileSource`."""

from riskframe.contracts.source import Vendor
from riskframe.core.currencies import MINOR_UNITS
from riskframe.core.options import spell
from riskframe.data.tables.files import FileSource
from riskframe.data.tables.grid import HEAD_ROWS, Grid
from riskframe.data.tables.reading import Reading

__all__ = ["HEAD_ROWS", "MINOR_UNITS", "FileSource", "Grid", "Reading", "Vendor", "spell"]
