"""The blocks and curves that a page consists of, and how the page is written.

All text here is plain text. The template, `page.html`, escapes everything except the diagram and
the page's own style and scripts.
"""

from __future__ import annotations

import base64
import os
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import Any, Literal, NamedTuple, TypeAlias

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from acausal.core.arrays import Floats
from acausal.core.files import open_draft
from acausal.core.version import VERSION
from acausal.io.result_files import PAGE_VERSION, VERSION_KEY
from acausal.plotting.decimation import select_extremes, split_times
from acausal.plotting.scales import Scale, Units, UnitSource, choose_energy_scales, choose_scales

MAX_PAGE_NUMBERS = 1_500_000  # in all variables together; 16 MB as text
MIN_CURVE_NUMBERS = 2_000  # enough for the width of a screen
MAX_CURVE_NUMBERS = 250_000  # a browser draws more only slowly

Tone: TypeAlias = Literal["", "good", "doubt", "bad", "total"]
"""The CSS class that colours a message or a row."""


class Message(NamedTuple):
    text: str
    tone: Tone = ""


class Row(NamedTuple):
    cells: Sequence[str]
    tone: Tone = ""
    shades: Sequence[float] = ()  # the background of each cell, from -1 to 1


class PageTable(NamedTuple):
    """A table, whose empty columns are not shown."""

    titles: Sequence[str]
    formats: str  # a letter for each column: p for a path, n for a number, t for text
    rows: Sequence[Row]
    is_searchable: bool = False

    @property
    def filled_columns(self) -> list[int]:
        return [k for k in range(len(self.titles)) if any(row.cells[k] for row in self.rows)]


class Embedded(NamedTuple):
    """Panels for `figures.js`, variables and events for `page.js`, an SVG, or preformatted text."""

    format: Literal["figure", "explorer", "svg", "listing"]
    content: Any


class Fold(NamedTuple):
    """Blocks under a title that the reader can open and close."""

    title: str
    blocks: Sequence[Block]
    is_open: bool = False


Block: TypeAlias = Message | PageTable | Embedded | Fold


class Page:
    """A report under construction: its header, its sections by heading, and its arrays."""

    def __init__(self, kind: str, title: str, source: UnitSource, units: Units) -> None:
        self.kind, self.title = kind, title
        self.verdict: Message | None = None
        self.facts: list[str] = []
        self.sections: dict[str, Sequence[Block]] = {}
        self.units = energy_units = [units] if isinstance(units, str) else units
        if isinstance(units, Mapping):
            energy_units = {"energy": units["energy"]} if "energy" in units else None
        self.time = choose_scales(source, [], self.units, float)[0]
        self.energy = choose_energy_scales(energy_units)[1]
        self._arrays: dict[bytes, int] = {}

    def choose_scales(
        self, source: UnitSource, paths: Sequence[str], values: Callable[[str], Any]
    ) -> dict[str, Scale]:
        """Return the scale of each path. `values(path)` returns its SI values."""
        scales = choose_scales(source, paths, self.units, lambda k: values(paths[k]))[1]
        return dict(zip(paths, scales, strict=True))

    def store_array(self, values: Floats) -> int:
        """Store an array once and return its index. Raw doubles keep NaN and every digit."""
        is_constant = len(values) > 1 and bool((values == values[0]).all())
        packed = np.asarray(values[:1] if is_constant else values, "<f8").tobytes()
        return self._arrays.setdefault(packed, len(self._arrays))

    def write(self, path: str | os.PathLike[str]) -> None:
        def read(name: str) -> str:
            return resources.files("acausal.report").joinpath(name).read_text("utf-8")

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["class_name"] = lambda block: type(block).__name__
        environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
        text = environment.from_string(read("page.html")).render(
            page=self,
            arrays=[base64.b64encode(packed).decode("ascii") for packed in self._arrays],
            format_key=VERSION_KEY,
            format_version=PAGE_VERSION,
            version=VERSION,
            style=read("page.css"),
            scripts=[get_plotlyjs(), read("figures.js"), read("page.js")],
        )
        # A file name in the text may have undecodable bytes, which Python keeps as lone surrogates.
        with open_draft(path) as file:
            file.write(text.encode("utf-8", "backslashreplace"))


class Curves:
    """Stores series that share their times in a page, each thinned to about `budget` numbers."""

    def __init__(self, page: Page, t: Floats, budget: int) -> None:
        self._page, self._t = page, t
        budget = min(max(budget, MIN_CURVE_NUMBERS), MAX_CURVE_NUMBERS)
        # Each interval keeps four numbers: two samples and their times.
        self._edges = split_times(t, budget // 4) if len(t) > budget else None
        self.thinning_note = ""
        if self._edges is None:
            self._times = page.store_array(t)
        else:
            self.thinning_note = (
                f"The {len(t):,} times are thinned: of each of {len(self._edges) - 1:,} stretches "
                "a curve keeps its lowest and its highest sample. Peaks keep their height, but "
                "detail within a stretch is lost."
            )

    def add(self, name: str, values: Floats, **more: Any) -> dict[str, Any]:
        """Store a series, and return its description for the scripts."""
        gaps = int(np.count_nonzero(~np.isfinite(values)))
        if self._edges is None:
            times = self._times
        else:
            kept = select_extremes(values, self._edges)
            times, values = self._page.store_array(self._t[kept]), values[kept]
        y = self._page.store_array(values)
        return {"name": name, "t": times, "y": y, "count": len(values), "gaps": gaps, **more}
