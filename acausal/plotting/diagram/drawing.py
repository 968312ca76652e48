"""Draws a diagram with matplotlib: parts as boxes, and connections coloured by domain."""

from __future__ import annotations

import io
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import is_color_like, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Polygon
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from acausal.core.cards import shorten
from acausal.core.errors import ModelError
from acausal.plotting.diagram.elements import Box, Diagram, DomainStyle, Wire
from acausal.plotting.diagram.layout import lay_out
from acausal.plotting.diagram.routing import Point, Rectangle, Route, Stub

_TRACK = 8.0  # points
_STACK = 0.6  # tracks; how far the cards behind an array stick out
_NAME, _CAPTION, _PORT, _TITLE, _LEGEND = 9.0, 7.5, 6.5, 12.0, 8.5  # font sizes
_MAX_LETTERS = 40
_INK, _FAINT = "#1a1a1a", "#5c5c5c"
_SPARE_COLORS = ("#00796b", "#ad1457", "#6d8b00", "#5d4037", "#283593", "#ef6c00", "#607d8b")


def draw_figure(diagram: Diagram) -> Figure:
    """Draw the diagram in a new figure."""
    return _Painter(diagram, plt.figure()).paint()


def render_svg(diagram: Diagram) -> str:
    """Return the diagram as an `<svg>` element for a page, with its texts as text elements."""
    stream = io.StringIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "diagram", "savefig.bbox": None}
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        _Painter(diagram, Figure()).paint().savefig(stream, format="svg", metadata=blank)
    text = stream.getvalue()
    return text[text.index("<svg") :]


class _Painter:
    """Draws one diagram into a figure. Lengths are in tracks, and y points down."""

    def __init__(self, diagram: Diagram, figure: Figure) -> None:
        self._figure = figure
        self._title = _abbreviate(diagram.title, 2 * _MAX_LETTERS)
        self._boxes, self._wires = diagram.boxes, diagram.wires
        names = [_measure(_abbreviate(box.name), _NAME, "bold") for box in self._boxes]
        captions = [_measure(_abbreviate(box.caption), _CAPTION) for box in self._boxes]
        self._layout = lay_out(self._boxes, self._wires, list(map(max, names, captions)))
        self._colors = _assign_colors(self._boxes, self._wires)
        areas: list[tuple[float, ...]] = []
        for (x, y, w, h), box in zip(self._layout.rectangles, self._boxes, strict=True):
            stack = _STACK if box.count > 1 else 0
            areas.append((x - w, y - h - stack, x + w + stack, y + h))
        for branch in (branch for route in self._layout.routes for branch in route.branches):
            areas += [(*min(step), *max(step)) for step in itertools.pairwise(branch)]
        self._taken = np.array(areas, dtype=float)  # areas that a port's name must not cover

    def paint(self) -> Figure:
        self._set_up_page(self._figure)
        for wire, route in zip(self._wires, self._layout.routes, strict=True):
            self._draw_wire(wire, route)
        for k, box in enumerate(self._boxes):
            self._draw_box(box, self._layout.rectangles[k])
            for name, stub in zip(box.open_ports, self._layout.open_stubs[k], strict=True):
                self._draw_dot(stub[0], self._colors[box.ports[name]], "white")
                self._draw_port_name(name, stub)
        return self._figure

    def _set_up_page(self, figure: Figure) -> None:
        """Size the figure at a fixed scale, so that texts fit their boxes. Add title and legend."""
        (width, height), keys = self._layout.size, self._make_legend_keys()
        key_width = max([_measure(name, _LEGEND) + 5.5 for name in keys], default=1)
        page = max(width, _measure(self._title, _TITLE) + 4, key_width * min(len(keys), 3) + 2)
        columns = max(1, min(len(keys), int((page - 2) // key_width)))
        top, bottom = -3.5, height + 1 + 1.8 * math.ceil(len(keys) / columns)
        figure.set_layout_engine("none")
        figure.set_size_inches(page * _TRACK / 72, (bottom - top) * _TRACK / 72)
        self._axes = figure.add_axes((0, 0, 1, 1))
        self._axes.set(xlim=((width - 1 - page) / 2, (width - 1 + page) / 2), ylim=(bottom, top))
        self._axes.set_axis_off()
        self._write((width - 1) / 2, top / 2, self._title, _TITLE)
        if keys:
            style: dict[str, Any] = {"loc": "lower center", "frameon": False, "fontsize": _LEGEND}
            legend = self._axes.legend(list(keys.values()), list(keys), ncols=columns, **style)
            for text in legend.get_texts():
                text.set(parse_math=False, usetex=False)

    def _make_legend_keys(self) -> dict[str, Line2D]:
        colors = {_abbreviate(name): color for (name, _), color in self._colors.items()}
        keys = {name: Line2D([], [], color=color, lw=1.6) for name, color in colors.items()}
        if any(wire.is_bundle for wire in self._wires):
            keys["many alike"] = Line2D([], [], color=_FAINT, lw=3.2)
        if any(box.open_ports for box in self._boxes):
            keys["open port"] = Line2D([], [], color=_FAINT, ls="", marker="o", mfc="white", ms=4.5)
        if any(box.is_folded for box in self._boxes):
            keys["has parts"] = Line2D([], [], color=_FAINT, ls="", marker="+", ms=6)
        return keys

    def _draw_box(self, box: Box, rectangle: Rectangle) -> None:
        x, y, w, h = rectangle
        color = self._colors[box.domain] if box.domain else _FAINT
        tint = to_hex(0.9 + 0.1 * np.array(to_rgb(color)))
        for shift in (_STACK, _STACK / 2, 0.0) if box.count > 1 else (0.0,):
            corner, shape = (x - w + shift, y - h - shift), "round,pad=0,rounding_size=0.5"
            card = FancyBboxPatch(corner, 2 * w, 2 * h, shape, fc=tint, ec=color, lw=1, zorder=3)
            self._axes.add_patch(card)
        self._write(x, y - 0.65 if box.caption else y, _abbreviate(box.name), _NAME, weight="bold")
        if box.caption:
            self._write(x, y + 0.8, _abbreviate(box.caption), _CAPTION, color=_FAINT)
        if box.is_folded:
            self._axes.plot(x + w - 0.6, y - h + 0.6, "+", color=color, ms=5, zorder=4)

    def _draw_wire(self, wire: Wire, route: Route) -> None:
        color = self._colors[wire.domain]
        width = 3.2 if wire.is_bundle else 1.0 if wire.is_signal else 1.6
        for branch in route.branches:
            self._axes.plot(*zip(*branch, strict=True), "-", color=color, lw=width, zorder=2)
        for branch in route.branches[1:]:
            self._draw_dot(branch[0], color, color, 2.5 + width)
        for end, ((box, name), stub) in enumerate(zip(wire.terminals, route.stubs, strict=True)):
            if not wire.is_signal:
                self._axes.plot(*stub[0], "s", color=color, ms=3.5, zorder=5)
            elif end:
                self._draw_arrow(stub, color)
            ports = self._boxes[box].ports  # the only port of its domain needs no name
            if name and (name not in ports or [*ports.values()].count(wire.domain) > 1):
                self._draw_port_name(name, stub)

    def _draw_dot(self, point: Point, edge: str, face: str, size: float = 4.5) -> None:
        self._axes.plot(*point, "o", mec=edge, mfc=face, ms=size, zorder=5)

    def _draw_arrow(self, stub: Stub, color: str) -> None:
        tip, back = np.array(stub[0]), np.subtract(stub[1], stub[0])
        corners = [tip, tip + 0.8 * back + 0.3 * back[::-1], tip + 0.8 * back - 0.3 * back[::-1]]
        self._axes.add_patch(Polygon(corners, color=color, lw=0, zorder=5))

    def _draw_port_name(self, name: str, stub: Stub) -> None:
        """Write a port's name beside its wire, if it covers no box, wire or other name there."""
        text = _abbreviate(name, _MAX_LETTERS // 2)
        for place in _list_label_places(stub, _measure(text, _PORT), _PORT / _TRACK):
            (low, high), taken = place.padded(0.25, 0.1).get_points(), self._taken
            is_on_page = low.min() >= -0.5 and high[0] <= self._layout.size[0] - 0.5
            if is_on_page and not ((taken[:, :2] < high) & (taken[:, 2:] > low)).all(axis=1).any():
                self._taken = np.vstack([taken, place.extents])
                x, y = place.get_points().mean(axis=0)
                self._write(x, y, text, _PORT, color=_FAINT)
                return

    def _write(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        plain: dict[str, Any] = {"color": _INK, "parse_math": False, "usetex": False, "zorder": 6}
        self._axes.text(x, y, text, size=size, ha="center", va="center", **(plain | style))


def _list_label_places(stub: Stub, width: float, height: float) -> Iterator[Bbox]:
    """Yield the places beside a stub where its label could go, the best first."""
    (x, y), (dx, dy) = stub[0], np.subtract(stub[1], stub[0])
    for shift in (0.0, _STACK):  # the second clears the cards behind a stacked box
        for side in (-1, 1):
            if dx:
                sx, sy, x0, y0 = dx, side, x + dx * (0.45 + shift), y + side * 0.35
            else:
                sx, sy, x0, y0 = -side, dy, x - side * 0.45, y + dy * (0.3 + shift)
            yield Bbox(np.sort([(x0, y0), (x0 + sx * width, y0 + sy * height)], axis=0))


def _assign_colors(boxes: Sequence[Box], wires: Sequence[Wire]) -> dict[DomainStyle, str]:
    """Return the colour of each domain. A domain that has chosen none gets a spare one."""
    used = [box.domain for box in boxes if box.domain] + [wire.domain for wire in wires]
    used += [box.ports[name] for box in boxes for name in box.open_ports]
    hues = (to_hex(mpl.colormaps["turbo"](k * 0.382 % 1)) for k in itertools.count(1))
    spare = itertools.chain(_SPARE_COLORS, hues)
    for name, color in used:
        if color and not is_color_like(color):
            raise ModelError(f"color={color!r} of the domain {name} is no colour.")
    return {domain: domain[1] or next(spare) for domain in dict.fromkeys(used)}


def _abbreviate(text: str, limit: int = _MAX_LETTERS) -> str:
    """Shorten a long text in its middle, since the end of a path says the most."""
    short = text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"
    return shorten(short, limit)


def _measure(text: str, size: float, weight: Any = "normal") -> float:
    """Return the width of a text in tracks."""
    font = FontProperties(size=size, weight=weight)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / _TRACK
