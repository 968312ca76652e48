"""The diagram of a model: its parts as boxes, and its connections coloured by domain."""

from __future__ import annotations

import io
import itertools
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import is_color_like, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Polygon
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from acausal.core.cards import shortened
from acausal.core.errors import ModelError
from acausal.plotting.diagram.elements import Box, Diagram, DomainStyle, Wire
from acausal.plotting.diagram.layout import Layout, laid_out
from acausal.plotting.diagram.routing import Frame, Point, Route

_TRACK = 8.0  # points
_STACK = 0.6  # tracks; how far the cards behind an array stick out
_NAME, _CAPTION, _PORT, _TITLE, _LEGEND = 9.0, 7.5, 6.5, 12.0, 8.5  # font sizes
_LONGEST_TEXT = 40  # letters
_INK, _FAINT = "#1a1a1a", "#5c5c5c"
_SPARE_COLORS = ("#00796b", "#ad1457", "#6d8b00", "#5d4037", "#283593", "#ef6c00", "#607d8b")


def plot_diagram(diagram: Diagram, file: str | os.PathLike[str] | None) -> Figure:
    import matplotlib.pyplot as plt

    from acausal.plotting.plots import finish_figure

    return finish_figure(_Picture(diagram).draw(plt.figure()), None, file)


def render_svg(diagram: Diagram) -> str:
    """An `<svg>` element for a page. Its texts are text, which the browser sets."""
    stream = io.StringIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "diagram", "savefig.bbox": None}
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        _Picture(diagram).draw(Figure()).savefig(stream, format="svg", metadata=blank)
    text = stream.getvalue()
    return text[text.index("<svg") :]


class _Picture:
    """Lengths are in tracks, and y points down."""

    def __init__(self, diagram: Diagram) -> None:
        self._title = _legible(diagram.title, 2 * _LONGEST_TEXT)
        self._boxes, self._wires = diagram.boxes, diagram.wires
        widths = [
            max(_width(_legible(box.name), _NAME, "bold"), _width(_legible(box.caption), _CAPTION))
            for box in self._boxes
        ]
        self._layout = laid_out(self._boxes, self._wires, widths)
        self._colors = _colors(self._boxes, self._wires)
        self._occupied = _Occupied(self._layout, self._boxes)

    def draw(self, figure: Figure) -> Figure:
        self._frame_page(figure)
        for wire, route in zip(self._wires, self._layout.routes, strict=True):
            self._draw_wire(wire, route)
        for index, (box, frame) in enumerate(zip(self._boxes, self._layout.frames, strict=True)):
            self._draw_box(box, frame)
            for name, stub in zip(box.open_ports, self._layout.open_stubs[index], strict=True):
                self._dot(stub[0], self._colors[box.ports[name]], "white")
                self._label(name, stub)
        return figure

    def _frame_page(self, figure: Figure) -> None:
        """The axes fill the figure, at a fixed scale, so that texts fit their boxes."""
        (width, height), keys = self._layout.size, self._legend_keys()
        key_width = max([_width(name, _LEGEND) + 5.5 for name in keys], default=1)
        page = max(width, _width(self._title, _TITLE) + 4, key_width * min(len(keys), 3) + 2)
        columns = max(1, min(len(keys), int((page - 2) // key_width)))
        top, bottom = -3.5, height + 1 + 1.8 * -(-len(keys) // columns)
        figure.set_layout_engine("none")
        figure.set_size_inches(page * _TRACK / 72, (bottom - top) * _TRACK / 72)
        self._axes = figure.add_axes((0, 0, 1, 1))
        self._axes.set(xlim=((width - 1 - page) / 2, (width - 1 + page) / 2), ylim=(bottom, top))
        self._axes.set_axis_off()
        self._text((width - 1) / 2, top / 2, self._title, _TITLE)
        if keys:
            legend = self._axes.legend(
                list(keys.values()),
                list(keys),
                loc="lower center",
                ncols=columns,
                frameon=False,
                fontsize=_LEGEND,
            )
            for text in legend.get_texts():
                text.set(parse_math=False, usetex=False)

    def _legend_keys(self) -> dict[str, Line2D]:
        keys = {_legible(d[0]): Line2D([], [], color=c, lw=1.6) for d, c in self._colors.items()}
        if any(wire.is_bundle for wire in self._wires):
            keys["many alike"] = Line2D([], [], color=_FAINT, lw=3.2)
        if any(box.open_ports for box in self._boxes):
            keys["open port"] = Line2D([], [], color=_FAINT, ls="", marker="o", mfc="white", ms=4.5)
        if any(box.is_folded for box in self._boxes):
            keys["has parts"] = Line2D([], [], color=_FAINT, ls="", marker="+", ms=6)
        return keys

    def _draw_box(self, box: Box, frame: Frame) -> None:
        x, y, w, h = frame
        color = self._colors[box.domain] if box.domain else _FAINT
        tint = to_hex(0.9 + 0.1 * np.array(to_rgb(color)))
        for shift in (
            (_STACK, _STACK / 2, 0.0) if box.count > 1 else (0.0,)
        ):  # an array is a stack of cards
            corner, shape = (x - w + shift, y - h - shift), "round,pad=0,rounding_size=0.5"
            card = FancyBboxPatch(corner, 2 * w, 2 * h, shape, fc=tint, ec=color, lw=1, zorder=3)
            self._axes.add_patch(card)
        self._text(x, y - 0.65 * bool(box.caption), _legible(box.name), _NAME, weight="bold")
        if box.caption:
            self._text(x, y + 0.8, _legible(box.caption), _CAPTION, color=_FAINT)
        if box.is_folded:
            self._axes.plot(x + w - 0.6, y - h + 0.6, "+", color=color, ms=5, zorder=4)

    def _draw_wire(self, wire: Wire, route: Route) -> None:
        color = self._colors[wire.domain]
        width = 3.2 if wire.is_bundle else 1.0 if wire.is_signal else 1.6
        for branch in route.branches:
            self._axes.plot(*zip(*branch, strict=True), "-", color=color, lw=width, zorder=2)
        for branch in route.branches[1:]:
            self._dot(branch[0], color, color, 2.5 + width)
        for end, ((box, name), stub) in enumerate(zip(wire.terminals, route.stubs, strict=True)):
            if not wire.is_signal:
                self._axes.plot(*stub[0], "s", color=color, ms=3.5, zorder=5)
            elif end:
                self._arrow(stub, color)
            ports = self._boxes[box].ports
            if name and (name not in ports or [*ports.values()].count(wire.domain) > 1):
                self._label(name, stub)

    def _dot(self, point: Point, edge: str, face: str, size: float = 4.5) -> None:
        self._axes.plot(*point, "o", mec=edge, mfc=face, ms=size, zorder=5)

    def _arrow(self, stub: tuple[Point, Point], color: str) -> None:
        tip, back = np.array(stub[0]), np.subtract(stub[1], stub[0])
        corners = [tip, tip + 0.8 * back + 0.3 * back[::-1], tip + 0.8 * back - 0.3 * back[::-1]]
        self._axes.add_patch(Polygon(corners, color=color, lw=0, zorder=5))

    def _label(self, name: str, stub: tuple[Point, Point]) -> None:
        """A port's name goes beside its wire, if there is room."""
        text = _legible(name, _LONGEST_TEXT // 2)
        for place in _places_beside(stub, _width(text, _PORT), _PORT / _TRACK):
            if self._occupied.claim(place):
                x, y = place.get_points().mean(axis=0)
                self._text(x, y, text, _PORT, color=_FAINT)
                return

    def _text(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        plain: dict[str, Any] = {"color": _INK, "parse_math": False, "usetex": False, "zorder": 6}
        self._axes.text(x, y, text, size=size, ha="center", va="center", **(plain | style))


class _Occupied:
    """Where a label may not go."""

    def __init__(self, layout: Layout, boxes: Sequence[Box]) -> None:
        stacks = [_STACK * (box.count > 1) for box in boxes]
        areas = [
            (x - w, y - h - stack, x + w + stack, y + h)
            for (x, y, w, h), stack in zip(layout.frames, stacks, strict=True)
        ]
        for branch in (branch for route in layout.routes for branch in route.branches):
            areas += [(*min(step), *max(step)) for step in itertools.pairwise(branch)]
        self._areas, self._size = np.array(areas, dtype=float), layout.size

    def claim(self, place: Bbox) -> bool:
        low, high = place.padded(0.25, 0.1).get_points()
        is_hit = ((self._areas[:, :2] < high) & (self._areas[:, 2:] > low)).all(axis=1).any()
        if is_hit or low.min() < -0.5 or high[0] > self._size[0] - 0.5:
            return False
        self._areas = np.vstack([self._areas, place.extents])
        return True


def _places_beside(stub: tuple[Point, Point], width: float, height: float) -> Iterator[Bbox]:
    (x, y), (dx, dy) = stub[0], np.subtract(stub[1], stub[0])
    along, across = (0.45, 0.35) if dx else (0.3, 0.45)
    for shift in (0.0, _STACK):  # clear of the cards behind an array
        for side in (-1, 1) if dx else (1, -1):
            sx, sy = (dx, side) if dx else (side, dy)
            x0 = x + sx * (along + shift if dx else across)
            y0 = y + sy * (across if dx else along + shift)
            (left, right), (top, bottom) = (
                sorted([x0, x0 + sx * width]),
                sorted([y0, y0 + sy * height]),
            )
            yield Bbox.from_extents(left, top, right, bottom)


def _colors(boxes: Sequence[Box], wires: Sequence[Wire]) -> dict[DomainStyle, str]:
    """A domain that names no colour takes a spare one."""
    used = [box.domain for box in boxes if box.domain] + [wire.domain for wire in wires]
    used += [box.ports[name] for box in boxes for name in box.open_ports]
    hues = (to_hex(mpl.colormaps["turbo"](k * 0.382 % 1)) for k in itertools.count(1))
    spare = itertools.chain(_SPARE_COLORS, hues)
    for domain in [each for each in used if each[1] and not is_color_like(each[1])]:
        raise ModelError(f"color={domain[1]!r} of the domain {domain[0]} is no colour.")
    return {domain: domain[1] or next(spare) for domain in dict.fromkeys(used)}


def _legible(text: str, most: int = _LONGEST_TEXT) -> str:
    """The end of a long path says most, so the middle goes."""
    short = text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return shortened(short, most)


def _width(text: str, size: float, weight: Any = "normal") -> float:
    font = FontProperties(size=size, weight=weight)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / _TRACK
