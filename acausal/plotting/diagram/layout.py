"""Places the boxes of a diagram on a grid so that wires are short and straight, and wires them.

Lengths are in tracks: a track is the distance between two parallel wires.

Graphviz does not do as well. It has no nets with more than two ends, so its diagrams of expanded
arrays have about ten times as many crossings, and wires that lie on each other.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acausal.plotting.diagram.elements import Box, Wire
from acausal.plotting.diagram.routing import Point, Rectangle, Route, Router, Stub

Cell = tuple[int, int]
"""A column and a row of the grid of boxes."""

_GAP, _MARGIN = (6, 5), (5, 3)  # between boxes and around the diagram, along x and y
_MAX_TRIES, _BOXES_FOR_ALL_TRIES, _MAX_WIDENINGS = 4, 80, 3
_MOVES_PER_BOX = 600
# The temperatures and costs of the annealing, in units of a wire across one column.
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 2.5, 0.08
_BEND_COST, _BACKWARDS_COST, _ROW_COST = 0.5, 0.4, 1.05


class DiagramLayout(NamedTuple):
    cost: float
    size: Point
    rectangles: list[Rectangle]
    routes: list[Route]
    open_stubs: list[list[Stub]]


class _Attraction(NamedTuple):
    """Boxes that belong close together. If it is directed, the first should be on the left."""

    boxes: tuple[int, ...]
    weight: float = 1.0
    is_directed: bool = False


def lay_out(boxes: Sequence[Box], wires: Sequence[Wire], widths: Sequence[float]) -> DiagramLayout:
    """Return the best of a few layouts. `widths` are the widths of the boxes' texts."""
    wire_counts, halves = Counter(box for wire in wires for box, _ in wire.terminals), []
    for k, (box, width) in enumerate(zip(boxes, widths, strict=True)):
        # A box is large enough for its text, and to leave half of its border free of wires.
        w, h = max(2, math.ceil(width / 2 + 0.8)), 2 if box.caption else 1
        growth = max(0, math.ceil(((wire_counts[k] + len(box.open_ports)) / 2 + 1 - w - h) / 2))
        halves.append((w + growth, h + growth))
    attractions = _find_attractions(boxes, wires)
    seeds = range(min(_MAX_TRIES, 1 + _BOXES_FOR_ALL_TRIES // len(boxes)))
    placements = (_anneal(len(boxes), attractions, seed) for seed in seeds)
    layouts = (_route_wires(boxes, wires, halves, cells) for cells in placements)
    return min(layouts, key=lambda layout: layout.cost)


def _find_attractions(boxes: Sequence[Box], wires: Sequence[Wire]) -> list[_Attraction]:
    """Attract wired boxes, each unwired box to the one before, and the boxes of a subsystem."""
    found = []
    for wire in wires:
        first, *others = dict.fromkeys(box for box, _ in wire.terminals)
        if wire.is_signal:
            found += [_Attraction((first, sink), 0.8, is_directed=True) for sink in others]
        elif others:
            found.append(_Attraction((first, *others)))
    wired = {box for each in found for box in each.boxes}
    found += [_Attraction((box - 1, box), 0.5) for box in range(1, len(boxes)) if box not in wired]
    children = defaultdict[str, list[int]](list)
    for k, box in enumerate(boxes):
        children[box.parent].append(k)
    subsystems = [own for path, own in children.items() if path and len(own) > 1]
    return found + [_Attraction(tuple(own)) for own in subsystems]


def _anneal(count: int, attractions: Sequence[_Attraction], seed: int) -> list[Cell]:
    """Return a cell for each box, found by simulated annealing. A seed always gives the same."""
    draw, side = random.Random(seed).random, math.ceil(math.sqrt(1.8 * count))
    cells = [(box % side, box // side) for box in range(count)]
    box_at = {cell: box for box, cell in enumerate(cells)}
    attractions_of, neighbours = [set[int]() for _ in cells], [[box] for box in range(count)]
    for k, attraction in enumerate(attractions):
        for box in attraction.boxes:
            attractions_of[box].add(k)
            neighbours[box] += [other for other in attraction.boxes if other != box]
    costs = {k: _compute_cost(attraction, cells) for k, attraction in enumerate(attractions)}
    moves, cooling = _MOVES_PER_BOX * count, _LAST_TEMPERATURE / _FIRST_TEMPERATURE
    for move in range(moves):
        # Move a box to a cell beside one of its neighbours, and swap it with the box that is there.
        box = int(draw() * count)
        x, y = cells[neighbours[box][int(draw() * len(neighbours[box]))]]
        origin, target = cells[box], (x + int(draw() * 3) - 1, y + int(draw() * 3) - 1)
        allowance = -_FIRST_TEMPERATURE * cooling ** (move / moves) * math.log(1 - draw())
        if target == origin or min(target) < 0 or max(target) >= side:
            continue
        other = box_at.get(target, box)  # the box itself if the cell is empty
        cells[other], cells[box] = origin, target
        affected = attractions_of[box] | attractions_of[other]
        changed = {k: _compute_cost(attractions[k], cells) for k in affected}
        if sum([cost - costs[k] for k, cost in changed.items()]) > allowance:
            cells[other], cells[box] = target, origin
        else:
            costs |= changed
            del box_at[origin]
            box_at |= {cells[other]: other, target: box}
    return _compact(cells, may_mirror=not any(each.is_directed for each in attractions))


def _compute_cost(attraction: _Attraction, cells: list[Cell]) -> float:
    xs, ys = zip(*[cells[box] for box in attraction.boxes], strict=True)
    width, height = max(xs) - min(xs), max(ys) - min(ys)
    # A wire along a row of three must pass the middle box, so only pairs gain by being in line.
    has_bend = (width > 0 and height > 0) == (len(xs) == 2)
    is_backwards = attraction.is_directed and xs[0] > min(xs)
    cost = width + _ROW_COST * height + _BEND_COST * has_bend + _BACKWARDS_COST * is_backwards
    return float(attraction.weight * cost)


def _compact(cells: list[Cell], may_mirror: bool) -> list[Cell]:
    """Remove empty rows and columns, and flip the grid to bring the first box to the top left."""
    axes = []
    for values, may_flip in zip(zip(*cells, strict=True), (may_mirror, True), strict=True):
        order = sorted(set(values), reverse=may_flip and 2 * values[0] > min(values) + max(values))
        axes.append([order.index(value) for value in values])
    return list(zip(*axes, strict=True))


def _route_wires(
    boxes: Sequence[Box], wires: Sequence[Wire], halves: list[Point], cells: list[Cell]
) -> DiagramLayout:
    """Route the short wires first. If two must share a track, move the boxes apart and repeat."""
    ends = [[box for box, _ in wire.terminals] for wire in wires]
    spans = [np.ptp([cells[box] for box in own], axis=0).sum() for own in ends]
    for widening in range(_MAX_WIDENINGS + 1):
        rectangles, size = _position_boxes(cells, halves, padding=2**widening - 1)
        router = Router(rectangles, size)
        routes = {k: router.route(ends[k]) for k in sorted(range(len(ends)), key=spans.__getitem__)}
        if not router.is_crowded:
            break
    stubs = [[router.place_open_port(k) for _ in box.open_ports] for k, box in enumerate(boxes)]
    return DiagramLayout(router.cost, size, rectangles, [routes[k] for k in sorted(routes)], stubs)


def _position_boxes(
    cells: list[Cell], halves: list[Point], padding: int
) -> tuple[list[Rectangle], Point]:
    """Return the rectangles and the total size. A column or row is as large as its largest box."""
    centres, sizes = [], []
    for axis, lines in enumerate(np.transpose(cells)):
        half = np.zeros(lines.max() + 1, dtype=int)
        np.maximum.at(half, lines, np.transpose(halves)[axis])
        gap, margin = _GAP[axis] + 2 * padding, _MARGIN[axis] + padding
        ends = np.cumsum(2 * half + gap) - gap + margin
        centres.append((ends - half)[lines].tolist())
        sizes.append(int(ends[-1]) + margin + 1)
    rectangles = [Rectangle(x, y, *half) for x, y, half in zip(*centres, halves, strict=True)]
    return rectangles, (sizes[0], sizes[1])
