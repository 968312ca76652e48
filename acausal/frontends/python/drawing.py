"""`ac.draws`: how a part looks in `result.animate()`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.compiler.flat.drawings import STYLES, Drawings, Figure
from acausal.core.arrays import Floats, Indices
from acausal.core.errors import ModelError, did_you_mean
from acausal.frontends.python.event_tables import Formulas
from acausal.frontends.python.language.expressions import as_array, as_expression
from acausal.frontends.python.language.statements import Statement
from acausal.symbolic.nodes import walk

if TYPE_CHECKING:
    from acausal.frontends.python.assembly import Scope


class Drawing(Statement):
    """What `ac.draws` returns. Yield it beside the equations."""

    _usage = "yield ac.draws(...)"

    def __init__(self, style: str, points: tuple[Any, ...]) -> None:
        super().__init__()
        if style not in STYLES:
            raise ModelError(f"ac.draws has no style {style!r}.{did_you_mean(style, STYLES)}")
        if {as_array(point).shape for point in points} not in ({(2,)}, {(3,)}):
            raise ModelError("ac.draws takes points that all have two coordinates, or all three.")
        self._style, self._shape = style, (len(points), len(points[0]))
        self._coordinates = [as_expression(x)._node for point in points for x in as_array(point)]
        if any(
            n.op in ("der", "pre", "delay", "sample", "started", "no_event")
            for n in walk(*self._coordinates)
        ):
            raise ModelError("ac.draws takes plain functions of variables and parameters.")


def draws(style: str, *points: Any) -> Drawing:
    """Points in the world's axes, drawn as a "rod", "line" or "spring" through them, or each as a
    "joint", "mass" or "ground"."""
    return Drawing(style, points)


class Drawer:
    """Collects the drawings of all parts."""

    def __init__(self, base: Drawings) -> None:
        self._base, self._figures, self._formulas = base, list(base.figures), Formulas(base.count)

    def add(self, scope: Scope, drawing: Drawing) -> None:
        rows = [scope.formula(self._formulas, node) for node in drawing._coordinates]
        self._figures.append(Figure(drawing._style, np.array(rows).T.reshape(-1, *drawing._shape)))

    def finished(self, store: Callable[[Floats], Indices]) -> Drawings:
        groups = self._base.groups + self._formulas.terms.groups(store)
        return Drawings(self._figures, groups, self._formulas.count)
