"""Puts the boxes of a diagram on a grid, so that wires are short and straight."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

Cell = tuple[int, int]
"""A column and a row."""

_MOVES_PER_BOX = 600
_HOT, _COLD = 2.5, 0.08  # in cells of wire
_BEND, _BACKWARDS, _UPRIGHT = 0.5, 0.4, 1.05


class Tie(NamedTuple):
    """Boxes that belong close together. A directed tie should run from left to right."""

    boxes: tuple[int, ...]
    weight: float = 1.0
    is_directed: bool = False


def placed(count: int, ties: Sequence[Tie], seed: int) -> list[Cell]:
    """A cell for each box, by simulated annealing. The same seed gives the same cells."""
    chance, board = random.Random(seed).random, _Board(count, ties)
    moves = _MOVES_PER_BOX * count
    for move in range(moves):
        temperature = _HOT * (_COLD / _HOT) ** (move / moves)
        box = int(chance() * count)
        neighbours = board.neighbours[box]
        x, y = board.cell(neighbours[int(chance() * len(neighbours))])
        target = x + int(chance() * 3) - 1, y + int(chance() * 3) - 1
        board.try_move(box, target, -temperature * math.log(1 - chance()))
    return _packed([board.cell(box) for box in range(count)], any(t.is_directed for t in ties))


class _Board:
    def __init__(self, count: int, ties: Sequence[Tie]) -> None:
        self._side, self._ties = math.ceil(math.sqrt(1.8 * count)), ties
        self._x = [box % self._side for box in range(count)]
        self._y = [box // self._side for box in range(count)]
        self._box_at = {self.cell(box): box for box in range(count)}
        self._ties_of: list[set[int]] = [set() for _ in range(count)]
        self.neighbours = [[box] for box in range(count)]
        for index, tie in enumerate(ties):
            for box in tie.boxes:
                self._ties_of[box].add(index)
                self.neighbours[box] += [other for other in tie.boxes if other != box]
        self._costs = [self._cost(tie) for tie in ties]

    def cell(self, box: int) -> Cell:
        return self._x[box], self._y[box]

    def try_move(self, box: int, target: Cell, allowance: float) -> None:
        """Swap with what is there, unless that costs more than the allowance."""
        origin, other = self.cell(box), self._box_at.get(target, box)
        if target == origin or min(target) < 0 or max(target) >= self._side:
            return
        self._put(other, origin, box, target)
        costs = {k: self._cost(self._ties[k]) for k in self._ties_of[box] | self._ties_of[other]}
        if sum([cost - self._costs[k] for k, cost in costs.items()]) > allowance:
            return self._put(other, target, box, origin)
        for k, cost in costs.items():
            self._costs[k] = cost
        del self._box_at[origin]
        self._box_at |= {self.cell(other): other, target: box}

    def _put(self, first: int, first_cell: Cell, second: int, second_cell: Cell) -> None:
        self._x[first], self._y[first] = first_cell
        self._x[second], self._y[second] = second_cell

    def _cost(self, tie: Tie) -> float:
        xs, ys = [self._x[box] for box in tie.boxes], [self._y[box] for box in tie.boxes]
        left = min(xs)
        width, height = max(xs) - left, max(ys) - min(ys)
        # A wire along a row of three must pass the middle one, so only pairs gain by being in line.
        is_bent = (width > 0 and height > 0) == (len(xs) == 2)
        is_backwards = tie.is_directed and xs[0] > left
        return tie.weight * (
            width + _UPRIGHT * height + _BEND * is_bent + _BACKWARDS * is_backwards
        )


def _packed(cells: list[Cell], is_directed: bool) -> list[Cell]:
    """Without empty rows and columns, and with the first box towards the top left."""
    axes = []
    for values, may_flip in zip(zip(*cells, strict=True), (not is_directed, True), strict=True):
        flips = may_flip and 2 * values[0] > min(values) + max(values)
        order = sorted(set(values), reverse=flips)
        axes.append([order.index(value) for value in values])
    return list(zip(*axes, strict=True))
