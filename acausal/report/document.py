"""What a page consists of, and how it is written.

Everything here is plain text. The template escapes all of it, except for the diagram and the
page's own style and scripts.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, Literal, NamedTuple, TypeAlias

from acausal.core.files import write_whole
from acausal.core.version import VERSION
from acausal.io import result_files as formats
from acausal.report.curves import Arrays
from acausal.report.units import PageUnits

Tone: TypeAlias = Literal["", "good", "doubt", "bad", "total"]


class Message(NamedTuple):
    text: str
    tone: Tone = ""


class Row(NamedTuple):
    cells: Sequence[str]
    tone: Tone = ""
    shades: Sequence[float] = ()
    """For each cell, from -1 to 1."""


class Table(NamedTuple):
    """`kinds` has a letter for each column: p for a path, n for a number, t for text."""

    titles: Sequence[str]
    kinds: str
    rows: Sequence[Row]
    is_searchable: bool = False

    @property
    def columns(self) -> list[int]:
        """Those that have anything in them."""
        return [k for k in range(len(self.titles)) if any(row.cells[k] for row in self.rows)]


class Figure(NamedTuple):
    """Panels over one time axis, as `figures.js` reads them."""

    panels: list[dict[str, Any]]


class Explorer(NamedTuple):
    """A list of variables from which the reader chooses what to plot."""

    variables: list[dict[str, Any]]
    events: list[tuple[float, str]]


class Drawing(NamedTuple):
    svg: str


class Listing(NamedTuple):
    text: str


class Fold(NamedTuple):
    title: str
    blocks: Sequence[Block]
    is_open: bool = False


Block: TypeAlias = Message | Table | Figure | Explorer | Drawing | Listing | Fold


@dataclass
class Page:
    kind: str
    title: str
    units: PageUnits
    verdict: Message | None = None
    facts: list[str] = field(default_factory=list)
    sections: dict[str, Sequence[Block]] = field(default_factory=dict)
    """By heading, in order."""
    arrays: Arrays = field(default_factory=Arrays)

    def write(self, path: str | os.PathLike[str]) -> None:
        # A file's name may hold bytes that are no text, which Python keeps as lone surrogates.
        content = self._text().encode("utf-8", "backslashreplace")
        write_whole(path, lambda file: file.write(content))

    def _text(self) -> str:
        import jinja2
        from plotly.offline import get_plotlyjs

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["kind"] = lambda block: type(block).__name__
        environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
        return environment.from_string(_resource("page.html")).render(
            page=self,
            format_key=formats.VERSION_KEY,
            format_version=formats.PAGE_VERSION,
            version=VERSION,
            style=_resource("page.css"),
            scripts=[get_plotlyjs(), _resource("figures.js"), _resource("page.js")],
        )


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
