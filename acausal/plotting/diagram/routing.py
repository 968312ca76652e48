"""Lays wires between boxes along the tracks of a grid, around the boxes and beside each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from acausal.core.arrays import ints

Point = tuple[int, int]

# Costs, against 2 for a step along a free track.
_BEND, _CROSSING, _CLOSE, _OFF_CENTRE, _TAKEN, _WALL = 5.0, 9.0, 1.5, 0.7, 1e3, 1e6


class Frame(NamedTuple):
    """The centre of a box, and half its size."""

    x: int
    y: int
    half_width: int
    half_height: int


class Route(NamedTuple):
    branches: list[list[Point]]
    """Each but the first sets out from an earlier one."""
    stubs: list[tuple[Point, Point]]
    """For each end, where it meets its box, and the point before."""


class Router:
    """Each point has two nodes, one for either direction of travel. A bend joins the two."""

    def __init__(self, frames: Sequence[Frame], size: Point) -> None:
        self._node = np.arange(2 * size[0] * size[1]).reshape(2, *size)
        self._toll = np.ones(self._node.shape)
        self._pins = [self._add_box(frame) for frame in frames]
        node = self._node
        tails = np.concatenate([node[0, :-1].flat, node[1, :, :-1].flat, node[0].flat])
        heads = np.concatenate([node[0, 1:].flat, node[1, :, 1:].flat, node[1].flat])
        extra = np.where(heads - tails == node[0].size, _BEND, 1e-9)
        ends = ints(np.r_[tails, heads]), ints(np.r_[heads, tails])  # older SciPy needs 32 bits
        self._links = csr_array((np.r_[extra, extra], ends))
        self._tails = np.repeat(node.ravel(), np.diff(self._links.indptr))
        self.cost = 0.0
        self.is_crowded = False
        """Whether two wires had to share a track."""

    def route(self, boxes: Sequence[int]) -> Route:
        """Grow a tree from the first box, always to the nearest of the others."""
        toll, links = self._toll.ravel(), self._links.copy()
        links.data += toll[self._tails] + toll[links.indices]
        waiting, paths, stubs = list(range(1, len(boxes))), list[list[int]](), {}
        sources = self._free_pins(boxes[0])[: 1 if len(set(boxes)) == 1 else None]
        while waiting:
            distance, before, _ = dijkstra(
                links, indices=sources, min_only=True, return_predecessors=True
            )
            distance[sources] = np.inf
            ends = [k for k in waiting if paths or boxes[k] != boxes[0]] or waiting
            cost, end, pin = min(
                (distance[p], k, p) for k in ends for p in self._free_pins(boxes[k])
            )
            path = [pin]
            while before[path[-1]] >= 0:
                path.append(int(before[path[-1]]))
            stubs[end] = self._take_pin(boxes[end], path)
            if not paths:
                stubs[0] = self._take_pin(boxes[0], path[::-1])
            paths.append(path[::-1])
            waiting.remove(end)
            self.cost += cost
            self.is_crowded |= bool(cost >= _TAKEN)
            inner = [node for each in paths for node in each[1:-1]]
            sources = self._both_ways(
                [n for n in inner if toll[self._both_ways([n])].max() < _TAKEN] or inner
            )
        self._occupy(paths)
        branches = [[self._point(node) for node in path] for path in paths]
        return Route(branches, [stubs[end] for end in range(len(boxes))])

    def spare_stub(self, box: int) -> tuple[Point, Point]:
        """A place on the box for a port that has no wire."""
        pin = min(self._free_pins(box), key=lambda pin: self._toll.flat[self._pins[box][pin]])
        return self._take_pin(box, [pin, self._pins[box][pin]])

    def _add_box(self, frame: Frame) -> dict[int, int]:
        """Returns the nodes on its border, central ones first, each with the one outside it."""
        x, y, w, h = frame
        self._toll[0, x - w - 1 : x + w + 2, [y - h - 1, y + h + 1]] += _CLOSE * 2
        self._toll[1, [x - w - 1, x + w + 1], y - h - 1 : y + h + 2] += _CLOSE * 2
        self._toll[:, x - w : x + w + 1, y - h : y + h + 1] = _WALL
        sides = [(abs(k), 0, x + s * w, y + k, s, 0) for k in range(1 - h, h) for s in (1, -1)]
        sides += [(abs(k), 1, x + k, y + s * h, 0, s) for k in range(1 - w, w) for s in (1, -1)]
        pins = {}
        for offset, axis, px, py, dx, dy in sorted(sides):
            self._toll[axis, px, py] = 1 + _OFF_CENTRE * offset**0.5 * 2
            pins[int(self._node[axis, px, py])] = int(self._node[axis, px + dx, py + dy])
        return pins

    def _free_pins(self, box: int) -> list[int]:
        return list(self._pins[box])

    def _take_pin(self, box: int, path: list[int]) -> tuple[Point, Point]:
        return self._point(path[0]), self._point(self._pins[box].pop(path[0]))

    def _occupy(self, paths: list[list[int]]) -> None:
        axis, x, y = np.unravel_index([node for path in paths for node in path], self._node.shape)
        self._toll[1 - axis, x, y] += _CROSSING
        self._toll[axis, x, y] += _TAKEN
        for step in (-1, 1):  # a track's distance from the next wire leaves room for a label
            beside = np.clip([x + step * axis, y + step * (1 - axis)], 0, self._last)
            self._toll[axis, *beside] += _CLOSE / 2

    @property
    def _last(self) -> list[list[int]]:
        return [[size - 1] for size in self._node.shape[1:]]

    def _both_ways(self, nodes: list[int]) -> list[int]:
        half = self._node[0].size
        return [node % half + shift for node in nodes for shift in (0, half)]

    def _point(self, node: int) -> Point:
        x, y = divmod(node % self._node[0].size, self._node.shape[2])
        return x, y
