"""Where the boxes and wires of a diagram lie, in tracks."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acausal.plotting.diagram.elements import Box, Wire
from acausal.plotting.diagram.placement import Cell, Tie, placed
from acausal.plotting.diagram.routing import Frame, Point, Route, Router

_GAP = (6, 5)
_MARGIN = (5, 3)
_MOST_TRIES = 4
_BOXES_FOR_ALL_TRIES = 80
_MOST_WIDENINGS = 3


class Layout(NamedTuple):
    cost: float
    size: Point
    frames: list[Frame]
    routes: list[Route]
    open_stubs: list[list[tuple[Point, Point]]]


def laid_out(boxes: Sequence[Box], wires: Sequence[Wire], widths: Sequence[float]) -> Layout:
    """The best of a few placements. `widths` are those of the boxes' texts."""
    pins = Counter(box for wire in wires for box, _ in wire.terminals)
    halves = [
        _half_size(width, pins[index] + len(box.open_ports), bool(box.caption))
        for index, (box, width) in enumerate(zip(boxes, widths, strict=True))
    ]
    ties, tries = _ties(boxes, wires), min(_MOST_TRIES, 1 + _BOXES_FOR_ALL_TRIES // len(boxes))
    layouts = [_wired(boxes, wires, halves, placed(len(boxes), ties, k)) for k in range(tries)]
    return min(layouts, key=lambda layout: layout.cost)


def _half_size(width: float, pins: int, has_caption: bool) -> Point:
    """Large enough for its text, and to leave half of its border free of wires."""
    half_width, half_height = max(2, math.ceil(width / 2 + 0.8)), 1 + has_caption
    growth = max(0, math.ceil((pins / 2 + 1 - half_width - half_height) / 2))
    return half_width + growth, half_height + growth


def _ties(boxes: Sequence[Box], wires: Sequence[Wire]) -> list[Tie]:
    ties = []
    for wire in wires:
        joined = tuple(dict.fromkeys(box for box, _ in wire.terminals))
        if wire.is_signal:
            ties += [Tie((joined[0], sink), 0.8, is_directed=True) for sink in joined[1:]]
        elif len(joined) > 1:
            ties.append(Tie(joined))
    tied = {box for tie in ties for box in tie.boxes}
    ties += [Tie((box - 1, box), 0.5) for box in range(1, len(boxes)) if box not in tied]
    siblings = defaultdict[str, list[int]](list)
    for index, box in enumerate(boxes):
        siblings[box.parent].append(index)
    return ties + [Tie(tuple(own), 1.0) for name, own in siblings.items() if name and own[1:]]


def _wired(
    boxes: Sequence[Box], wires: Sequence[Wire], halves: list[Point], cells: list[Cell]
) -> Layout:
    """Short wires go first. Where some find no track of their own, the boxes move apart."""
    ends = [[box for box, _ in wire.terminals] for wire in wires]
    spans = [np.ptp([cells[box] for box in own], axis=0).sum() for own in ends]
    for widening in range(_MOST_WIDENINGS + 1):
        frames, size = _frames(cells, halves, 2**widening - 1)
        router = Router(frames, size)
        routes = {k: router.route(ends[k]) for k in sorted(range(len(ends)), key=spans.__getitem__)}
        if not router.is_crowded:
            break
    stubs = [[router.spare_stub(k) for _ in box.open_ports] for k, box in enumerate(boxes)]
    return Layout(router.cost, size, frames, [routes[k] for k in range(len(ends))], stubs)


def _frames(cells: list[Cell], halves: list[Point], room: int) -> tuple[list[Frame], Point]:
    """Each column is as wide as its widest box, and each row as high as its highest."""
    centres, sizes = [], []
    for axis, lines in enumerate(np.transpose(cells)):
        half = np.zeros(lines.max() + 1, dtype=int)
        np.maximum.at(half, lines, np.transpose(halves)[axis])
        gap, margin = _GAP[axis] + 2 * room, _MARGIN[axis] + room
        ends = np.cumsum(2 * half + gap) - gap + margin
        centres.append((ends - half)[lines].tolist())
        sizes.append(int(ends[-1]) + margin + 1)
    frames = [Frame(x, y, *half) for x, y, half in zip(*centres, halves, strict=True)]
    return frames, (sizes[0], sizes[1])
