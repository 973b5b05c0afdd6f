"""The parts that a report is made of. All their text is plain: the page escapes it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
import pandas as pd

from riskframe.report.plots import Plot

Mood = Literal["good", "watch", "bad", "plain"]
#: A column's heading and its format: that of `format`, "p" for a p-value, or "" for text.
Column = tuple[str, str]


@dataclass(frozen=True)
class Table:
    """A data frame, and which of its columns the page shows. Its CSV has them all."""

    name: str
    title: str
    note: str
    frame: pd.DataFrame
    columns: Mapping[Any, Column]
    most: int = 60
    wide: bool = True
    #: A shorter form of the frame, which the page shows in its place.
    digest: pd.DataFrame | None = None

    @property
    def shown(self) -> pd.DataFrame:
        """The frame whose first rows are on the page."""
        return self.frame if self.digest is None else self.digest

    def rows(self) -> tuple[list[tuple[str, bool]], list[list[str]]]:
        """Each heading, with whether its column holds figures, and the first rows as text."""
        head = self.shown.head(self.most)
        named = {name: head.index.get_level_values(name) for name in head.index.names if name}
        shown = [
            (heading, spec, (head[name] if name in head else named[name]).tolist())
            for name, (heading, spec) in self.columns.items()
            if name in head or name in named
        ]
        cells = [[cell(value, spec) for value in values] for _, spec, values in shown]
        filled = [any(text != MISSING for text in column) for column in cells]
        headings = [(title, bool(spec) and spec[:1] != "%") for title, spec, _ in shown]
        kept = np.flatnonzero(filled)
        return [headings[n] for n in kept], [
            *map(list, zip(*(cells[n] for n in kept), strict=True))
        ]


@dataclass(frozen=True)
class Facts:
    """Short statements, each under its label."""

    title: str
    items: Mapping[str, str]


@dataclass(frozen=True)
class Section:
    """A heading, an opening paragraph, and what stands under them."""

    title: str
    lead: str = ""
    parts: list[Any] = field(default_factory=list)

    def walk(self) -> Iterator["Plot | Table | Facts"]:
        """Everything in this section and in those inside it."""
        for part in self.parts:
            yield from part.walk() if isinstance(part, Section) else [part]


@dataclass(frozen=True)
class Answer:
    """One of the questions that open the report."""

    question: str
    headline: str
    detail: str
    mood: Mood
    section: str


MISSING = "–"


def cell(value: Any, spec: str = "") -> str:
    """One value as a reader sees it."""
    if value is None or value is pd.NaT or value is pd.NA or value != value or value == "":
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, str) or not spec:
        return str(value)
    if spec == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
    return format(float(value), f"z,{spec}").replace("-", "−").replace("inf", "∞")


def exposure(weights: np.ndarray) -> str:
    """A portfolio's size in words."""
    net, gross = (cell(total, ".0%") for total in (weights.sum(), np.abs(weights).sum()))
    return f"{counted(len(weights), 'position')}, {net} net and {gross} gross"


def counted(number: float, noun: str) -> str:
    """A number with its noun: "1 asset", "2,000 assets"."""
    plural = f"{noun[:-1]}ies" if noun.endswith("gy") else noun + ("es" if noun[-1] == "s" else "s")
    return f"{number:,.0f} {noun if number == 1 else plural}"


def joined(items: Any, most: int = 4) -> str:
    """The first few items as in a sentence: "a, b and c"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def options_text(options: Mapping[str, Any]) -> str:
    """Options as one would type them."""
    return ", ".join(f"{name} = {option_text(value)}" for name, value in options.items())


def option_text(value: Any) -> str:
    """One option's value. A long one is counted, not listed."""
    if isinstance(value, Mapping | list) and len(value) > 12:
        return f"{len(value):,} entries"
    if isinstance(value, Mapping):
        return f"{{{options_text(value)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(option_text, value))}]"
    if isinstance(value, str) and (path := PurePath(value)).is_absolute():
        return path.name  # a page that is sent on does not show the sender's folders
    return str(value).lower() if isinstance(value, bool) else str(value)
