"""The part that puts a black box into a system."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.analysis.linear.linear_model import LinearModel
from acausal.core.errors import ModelError
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import (
    Input,
    Option,
    Output,
    Parameter,
    Variable,
)
from acausal.frontends.python.language.functions import der


class BlackBoxBlock(Component):
    """x′ = A·x + B·(u − u0) and y = y0 + C·x + D·(u − u0). It starts at rest, at u0 and y0.

    `u` and `y` are single signals, or vectors if there are several.
    """

    nx: Option[int] = Option(doc="number of states")
    input_units: Option[tuple[str | None, ...]] = Option(doc="the unit of each input, if known")
    output_units: Option[tuple[str | None, ...]] = Option(doc="the unit of each output, if known")
    output_sizes: Option[tuple[float, ...]] = Option(doc="the typical size of each output")

    @classmethod
    def of(cls, model: LinearModel) -> BlackBoxBlock:
        part = cls(
            nx=len(model.A),
            input_units=tuple(map(model.units.get, model.inputs)),
            output_units=tuple(map(model.units.get, model.outputs)),
            output_sizes=tuple(abs(model.C).max(axis=1).tolist()),
        )
        for name in ("A", "B", "C", "D", "u0", "y0"):
            setattr(part, name, getattr(model, name).tolist())
        return part

    def drive_with(self, source: Any) -> None:
        if len(self.input_units) > 1:
            raise ModelError("This block has several inputs. Connect u[0], u[1] and so on.")
        self.u = source

    def build(self) -> None:
        n, m, p = self.nx, len(self.input_units), len(self.output_units)
        self.A, self.B = Parameter(shape=(n, n)), Parameter(shape=(n, m))
        self.C, self.D = Parameter(shape=(p, n)), Parameter(shape=(p, m))
        self.u0, self.y0 = Parameter(shape=m), Parameter(shape=p)
        self.x = Variable(start=0, nominal=1, shape=n)
        inputs = [Input(unit) for unit in self.input_units]
        pairs = zip(self.output_units, self.output_sizes, strict=True)
        outputs = [Output(unit, nominal=size) for unit, size in pairs]
        self.u = inputs if m > 1 else inputs[0]
        self.y: Any = outputs if p > 1 else outputs[0]

    def equations(self) -> Iterator[Any]:
        own: Any = self
        u, y = (each if isinstance(each, list) else [each] for each in (own.u, own.y))
        departures = [u[k] - own.u0[k] for k in range(len(u))]
        for row in range(self.nx):
            yield der(own.x[row]) == _dot(own.A[row], own.x) + _dot(own.B[row], departures)
        for row, output in enumerate(y):
            yield output == own.y0[row] + _dot(own.C[row], own.x) + _dot(own.D[row], departures)


def _dot(row: Any, column: Any) -> Any:
    return sum(a * b for a, b in zip(row, column, strict=True))
