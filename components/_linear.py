"""Linear systems of any order, from their coefficients or matrices."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components._hints import INIT_TYPE
from acausal.components._signals import SISO, entries, is_list, needed

import acausal as ac


class TransferFunction(SISO):
    """y = b(s)/a(s)·u, with the coefficients in falling powers of s, as SciPy has them.

        TransferFunction(b=[2, 4], a=[1, 3])   is   (2·s + 4)/(s + 3)

    Each coefficient is a parameter, such as `"a[1]"`; their number is fixed at construction. With
    a(s)·z = u, the vector `x` holds the derivatives of z, the highest first and z itself last. It
    starts at `x_start`, or settled with `initial={"der(x)": 0}`.

    Beyond an order of about 10, rounding the coefficients moves the poles: use `ZerosAndPoles`.
    """

    nb = ac.Option(default=1, doc="length of b, which sets it")
    na = ac.Option(default=1, doc="length of a, which sets it")
    b = ac.Parameter(default=1, shape=nb, doc="numerator")
    a = ac.Parameter(shape=na, doc="denominator, at least as long as b")
    # Declared in `build`, since a vector cannot be empty.
    x_start: Any
    x: Any
    x_scaled: Any

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        if positional:
            raise ac.ModelError("A transfer function takes keywords only, as in b=[1], a=[1, 2].")
        b, a = needed(self, {"b": 1} | values, "b", "[1]"), needed(self, values, "a", "[1, 2]")
        if len(b) > len(a):
            raise ac.ModelError(
                f"{type(self).__name__} has {len(b)} coefficients in b and only {len(a)} in a, so "
                "it would differentiate its input. Add a fast pole to a, or use the block Der."
            )
        x_start = values.pop("x_start", None)
        super().__init__(**{"nb": len(b), "na": len(a)} | values | {"b": b, "a": a})
        if x_start is not None:
            self.x_start = x_start

    def build(self) -> None:
        if order := self.na - 1:
            self.x_start = ac.Parameter(default=0, shape=order, doc="x at the start")
            self.x = ac.Variable(shape=order, doc="states of the controller canonical form")
            start = self.x_start * ac.vector(_scales(self.a)[1][1:])
            self.x_scaled = ac.Variable(start=start, shape=order, doc="x, scaled to the size of u")

    def equations(self) -> Iterator[Any]:
        w, scales = _scales(self.a)
        yield ac.require(sum(abs(each) for each in entries(self.a)) > 0, "a must not be all zero")
        if self.na == 1:
            yield ac.dot(self.a, [self.y]) == ac.dot(self.b, [self.u])
            return
        x, first = self.x_scaled, self.na - self.nb
        terms = [ac.der(x[0]) / w, *x]
        yield [ac.der(x[k + 1]) == w * x[k] for k in range(len(x) - 1)]
        yield ac.dot(self.a / ac.vector(scales), terms) == self.u
        yield self.y == ac.dot(self.b / ac.vector(scales[first:]), terms[first:])
        yield self.x == x / ac.vector(scales[1:])


def _scales(a: Any) -> tuple[Any, list[Any]]:
    """A typical frequency w, and the factors that bring each derivative of z to the size of u.

    Unscaled, the states of a filter at 1 kHz would lie four decades apart from each other, and no
    one tolerance would suit them. w is the geometric mean of the poles that are not at 0.
    """
    numbered = list(enumerate(a))
    (low, last), (high, first) = _last_nonzero(numbered), _last_nonzero(numbered[::-1])
    w = (low / high) ** (1 / ac.maximum(last - first, 1))
    return w, [low * w ** (k - last) for k, _ in numbered]


def _last_nonzero(numbered: list[tuple[int, Any]]) -> tuple[Any, Any]:
    size, place = 1, 0
    for k, each in numbered:
        size, place = ac.where(each != 0, abs(each), size), ac.where(each != 0, k, place)
    return size, place


class StateSpace(ac.Component):
    """A linear system with any number of inputs and outputs.

        x′ = A·x + B·u
        y  = C·x + D·u

    `u` and `y` are vectors even with one entry: connect `u[0]` and `y[0]`. Each entry of a matrix
    is a parameter, such as `"A[0][1]"`; the sizes are fixed at construction. It starts at
    `x_start`, or settled with `initial={"der(x)": 0}`.
    """

    _hints: ClassVar = INIT_TYPE

    nx = ac.Option(default=1, doc="number of states, which A sets")
    nin = ac.Option(default=1, doc="number of inputs, which B sets")
    nout = ac.Option(default=1, doc="number of outputs, which C sets")
    A = ac.Parameter(shape=(nx, nx), doc="state matrix")
    B = ac.Parameter(shape=(nx, nin), doc="input matrix")
    C = ac.Parameter(shape=(nout, nx), doc="output matrix")
    D = ac.Parameter(default=0, shape=(nout, nin), doc="direct feedthrough")
    x_start = ac.Parameter(default=0, shape=nx, doc="x at the start")
    u = ac.Input(shape=nin, doc="input signals")
    y = ac.Output(shape=nout, doc="output signals")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        if positional:
            raise ac.ModelError("A state-space block takes keywords only: A=, B=, C= and D=.")
        A, B, C = (self._rows(values, name, is_row=name == "C") for name in "ABC")
        if is_list(values.get("D")):
            values["D"] = self._rows(values, "D", is_row=len(C) == 1)
        sizes = {"nx": len(A), "nin": len(B[0]), "nout": len(C)}
        super().__init__(**sizes | values | {"A": A, "B": B, "C": C})

    def _rows(self, values: dict[str, Any], name: str, is_row: bool) -> list[list[Any]]:
        """A plain list is a single row or a single column."""
        rows = needed(self, values, name, "[[1, 0], [0, 1]]")
        return [rows] if is_row and not is_list(rows[0]) else [entries(row) for row in rows]

    def build(self) -> None:
        self.x = ac.Variable(start=self.x_start, shape=self.nx, doc="states")

    def equations(self) -> Iterator[Any]:
        yield ac.der(self.x) == ac.dot(self.A, self.x) + ac.dot(self.B, self.u)
        yield self.y == ac.dot(self.C, self.x) + ac.dot(self.D, self.u)
