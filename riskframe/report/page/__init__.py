"""The report as one HTML file that needs no network."""

import base64
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from riskframe.report.document import Answer, Section, Table
from riskframe.report.page.packing import packed
from riskframe.report.plots import Plot
from riskframe.store import csv_text

#: The page's size. Plotly's own script is half of it.
PAGE_BYTES = 9_500_000
#: The bytes of CSV that a page carries, and the most rows of a table that it carries whole.
CSV_BYTES, CSV_ROWS = 600_000, 2_000


def render(title: str, facts: list[str], answers: list[Answer], sections: list[Section]) -> bytes:
    """The page."""
    parts = [part for section in sections for part in section.walk()]
    plots = [part for part in parts if isinstance(part, Plot)]
    page = _template().render(
        title=title,
        facts=facts,
        answers=answers,
        sections=sections,
        numbers={id(plot): number for number, plot in enumerate(plots)},
        downloads=_downloads([part for part in parts if isinstance(part, Table)]),
        style=Markup(_own("page.css")),
    )
    before = page.encode(errors="replace") + b'\n<script id="charts" type="application/json">'
    library = files("plotly").joinpath("package_data", "plotly.min.js").read_bytes()
    after = [b"</script>\n<script>", library, b"</script>\n<script>", _own("page.js").encode()]
    after.append(b"</script>\n</body>\n</html>\n")
    room = PAGE_BYTES - len(before) - sum(map(len, after))
    return b"".join([before, packed(plots, room).encode(), *after])


def _downloads(tables: list[Table]) -> dict[str, str]:
    """Each table's CSV as a link's address, the smallest first while there is room."""
    links, room = {}, CSV_BYTES
    for table in sorted(tables, key=lambda table: table.frame.size):
        if len(table.frame) <= CSV_ROWS and room > 0:
            data = csv_text(table.frame).encode("utf-8-sig", errors="replace")
            if (room := room - len(data)) > 0:
                links[table.name] = f"data:text/csv;base64,{base64.b64encode(data).decode()}"
    return links


def _own(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


@cache
def _template() -> Any:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["id"] = id
    return environment.from_string(_own("page.html"))
