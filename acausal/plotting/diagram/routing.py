"""Routes the wires of a diagram as shortest paths along the tracks of a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from acausal.core.arrays import ints

Point = tuple[int, int]
Stub = tuple[Point, Point]
"""The point where a wire meets its box, and the next point outside the box."""

# These costs compare with 2 for a step along a free track.
_BEND, _CROSSING, _CLOSE, _OFF_CENTRE, _TAKEN, _WALL = 5.0, 9.0, 1.5, 0.7, 1e3, 1e6


class Rectangle(NamedTuple):
    x: int  # of the centre
    y: int
    half_width: int
    half_height: int


class Route(NamedTuple):
    branches: list[list[Point]]  # each but the first starts on an earlier one
    stubs: list[Stub]  # one for each end


class Router:
    """Routes one wire after another, each around the boxes and the earlier wires.

    Each point of the grid is two nodes of a graph, one for horizontal and one for vertical travel.
    The edge between them is a bend. A pin is a node on the border of a box.
    """

    def __init__(self, boxes: Sequence[Rectangle], size: Point) -> None:
        self._node = np.arange(2 * size[0] * size[1]).reshape(2, *size)
        self._node_costs = np.ones(self._node.shape)
        self._pins = [self._add_box(box) for box in boxes]
        node = self._node
        tails = np.concatenate([node[0, :-1].flat, node[1, :, :-1].flat, node[0].flat])
        heads = np.concatenate([node[0, 1:].flat, node[1, :, 1:].flat, node[1].flat])
        extra = np.where(heads - tails == node[0].size, _BEND, 1e-9)
        ends = ints(np.r_[tails, heads]), ints(np.r_[heads, tails])  # older SciPy needs 32 bits
        self._edges = csr_array((np.r_[extra, extra], ends))
        self._tails = np.repeat(node.ravel(), np.diff(self._edges.indptr))
        self.cost = 0.0
        self.is_crowded = False  # two wires had to share a track

    def route(self, boxes: Sequence[int]) -> Route:
        """Join the boxes by a tree that grows from the first, always to the nearest other one."""
        costs, edges = self._node_costs.ravel(), self._edges.copy()
        edges.data += costs[self._tails] + costs[edges.indices]
        waiting, paths, stubs = list(range(1, len(boxes))), list[list[int]](), {}
        # A wire from a box to itself starts at one pin only, which leaves the others to end at.
        sources = list(self._pins[boxes[0]])[: 1 if len(set(boxes)) == 1 else None]
        while waiting:
            distance, before, _ = dijkstra(
                edges, indices=sources, min_only=True, return_predecessors=True
            )
            distance[sources] = np.inf
            ends = [k for k in waiting if paths or boxes[k] != boxes[0]] or waiting
            cost, end, pin = min((distance[p], k, p) for k in ends for p in self._pins[boxes[k]])
            path = [pin]
            while before[path[-1]] >= 0:
                path.append(int(before[path[-1]]))
            stubs[end] = self._take_pin(boxes[end], pin)
            if not paths:
                stubs[0] = self._take_pin(boxes[0], path[-1])
            paths.append(path[::-1])
            waiting.remove(end)
            self.cost += cost
            self.is_crowded |= bool(cost >= _TAKEN)
            inner = [node for each in paths for node in each[1:-1]]
            # The next branch should not start where this wire crosses another.
            free = [node for node in inner if costs[self._add_twins([node])].max() < _TAKEN]
            sources = self._add_twins(free or inner)
        self._occupy(paths)
        branches = [[self._locate(node) for node in path] for path in paths]
        return Route(branches, [stubs[end] for end in range(len(boxes))])

    def place_open_port(self, box: int) -> Stub:
        """Take a pin of the box for a port that has no wire."""
        pin = min(self._pins[box], key=lambda pin: self._node_costs.flat[self._pins[box][pin]])
        return self._take_pin(box, pin)

    def _add_box(self, box: Rectangle) -> dict[int, int]:
        """Block a box's area. Return its pins, central ones first, each with its outer node."""
        x, y, w, h = box
        self._node_costs[0, x - w - 1 : x + w + 2, [y - h - 1, y + h + 1]] += _CLOSE * 2
        self._node_costs[1, [x - w - 1, x + w + 1], y - h - 1 : y + h + 2] += _CLOSE * 2
        self._node_costs[:, x - w : x + w + 1, y - h : y + h + 1] = _WALL
        sides = [(abs(k), 0, x + s * w, y + k, s, 0) for k in range(1 - h, h) for s in (1, -1)]
        sides += [(abs(k), 1, x + k, y + s * h, 0, s) for k in range(1 - w, w) for s in (1, -1)]
        pins = {}
        for offset, axis, px, py, dx, dy in sorted(sides):
            self._node_costs[axis, px, py] = 1 + _OFF_CENTRE * offset**0.5 * 2
            pins[int(self._node[axis, px, py])] = int(self._node[axis, px + dx, py + dy])
        return pins

    def _take_pin(self, box: int, pin: int) -> Stub:
        return self._locate(pin), self._locate(self._pins[box].pop(pin))

    def _occupy(self, paths: list[list[int]]) -> None:
        """Make it costly for later wires to share, cross or run beside these paths."""
        axis, x, y = np.unravel_index([node for path in paths for node in path], self._node.shape)
        self._node_costs[1 - axis, x, y] += _CROSSING
        self._node_costs[axis, x, y] += _TAKEN
        last = np.array(self._node.shape[1:])[:, None] - 1
        for step in (-1, 1):  # an empty track between two wires leaves room for a label
            beside = np.clip([x + step * axis, y + step * (1 - axis)], 0, last)
            self._node_costs[axis, *beside] += _CLOSE / 2

    def _add_twins(self, nodes: list[int]) -> list[int]:
        """Return both nodes of each node's point."""
        half = self._node[0].size
        return [node % half + shift for node in nodes for shift in (0, half)]

    def _locate(self, node: int) -> Point:
        x, y = divmod(node % self._node[0].size, self._node.shape[2])
        return x, y
