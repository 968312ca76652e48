"""Linear systems of any order, given by coefficients, by matrices, or by zeros and poles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Complex
from typing import Any, ClassVar

import numpy as np
from acausal.components._shared.parameters import entries, is_list
from acausal.components.blocks.interfaces import INIT_TYPE, SISO, needed
from acausal.components.blocks.math import Gain

import acausal as ac

_ROUNDING = 1e-9  # of a root's size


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


@dataclass
class _Factor:
    """A real root or a complex pair."""

    value: complex
    """As given, if it was a number. It only decides which roots share a section."""
    size: Any
    polynomial: list[Any]

    @property
    def order(self) -> int:
        return len(self.polynomial) - 1


@dataclass
class _Section:
    poles: list[_Factor]
    zeros: list[_Factor] = field(default_factory=list)

    @property
    def room(self) -> int:
        return sum(pole.order for pole in self.poles) - sum(zero.order for zero in self.zeros)


class ZerosAndPoles(SISO):
    """A transfer function from its zeros `z` and poles `p`, in rad/s, as SciPy's `zpk` has them.

        y = k·(s − z[0])·(s − z[1])·… / ((s − p[0])·(s − p[1])·…)·u

    Complex roots come with their conjugates, and there are no more zeros than poles. It is a chain
    of sections of order 1 or 2, each with a gain near 1. No polynomial is multiplied out, so it
    stays accurate at high order. It starts at rest, or settled with `initial="steady"` in the run.

    In the order given, the real roots become the parameters `z_real[i]` and `p_real[i]`. Those
    above the real axis become `z_pairs[i]` and `p_pairs[i]`, each with its real and imaginary part.
    """

    k = ac.Parameter(default=1, difference=True, doc="factor in front; not the gain at rest")

    def __init__(self, /, *positional: Any, z: Any = (), p: Any = (), **values: Any) -> None:
        if len(entries(z)) > len(entries(p)):
            raise ac.ModelError(
                f"{type(self).__name__} has more zeros than poles, so it would differentiate its "
                "input. Add a fast pole to p, or use the block Der."
            )
        self._roots = {"z": _split(entries(z), "z"), "p": _split(entries(p), "p")}
        super().__init__(*positional, **values)

    def build(self) -> None:
        signal, gain, self.section = self.u, self.k, []
        for section in _sections(self._declare("z", "zero"), self._declare("p", "pole")):
            b, a, section_gain = _normalised(section)
            self.section.append(TransferFunction(b=b, a=a, u=signal))
            signal, gain = self.section[-1].y, gain * section_gain
        self.gain = Gain(k=gain, u=signal)
        self.connect(self.gain.y, self.y)

    def _declare(self, letter: str, noun: str) -> list[_Factor]:
        (real, pairs), factors = self._roots[letter], []
        if real:
            roots: Any = ac.Parameter("rad/s", default=real, shape=len(real), doc=f"real {noun}")
            setattr(self, f"{letter}_real", roots)
            for given, root in zip(real, roots, strict=True):
                value = complex(given) if isinstance(given, Complex) else -1
                factors.append(_Factor(value, abs(root), [1, -root]))
        if pairs:
            parts, doc = [[x.real, x.imag] for x in pairs], f"real and imaginary part of a {noun}"
            roots = ac.Parameter("rad/s", default=parts, shape=(len(pairs), 2), doc=doc)
            setattr(self, f"{letter}_pairs", roots)
            for value, (re, im) in zip(pairs, roots, strict=True):
                factors.append(_Factor(value, ac.hypot(re, im), [1, -2 * re, re**2 + im**2]))
        return factors


def _split(roots: list[Any], name: str) -> tuple[list[Any], list[complex]]:
    """The real roots, and the upper one of each pair."""
    real, upper, lower = [], list[complex](), list[complex]()
    for root in roots:
        if not isinstance(root, Complex):  # an expression, or a value with a unit
            real.append(root)
        elif not abs((x := complex(root)).imag) > _ROUNDING * abs(x):
            real.append(x.real)
        else:
            (upper if x.imag > 0 else lower).append(x)
    single = []
    for x in upper:
        twins = [other for other in lower if abs(other - x.conjugate()) <= _ROUNDING * abs(x)]
        if twins:
            lower.remove(twins[0])
        else:
            single.append(x)
    for x in single + lower:
        raise ac.ModelError(
            f"{name} of ZerosAndPoles has {x} without its conjugate, so its output would be "
            f"complex. Add {x.conjugate()} to {name}."
        )
    return real, upper


def _sections(zeros: list[_Factor], poles: list[_Factor]) -> list[_Section]:
    """Each zero joins the nearest poles that have room for it, as is usual in cascaded filters."""
    sections = [_Section([pole]) for pole in poles]
    for zero in sorted(zeros, key=lambda zero: -zero.order):
        sections.sort(key=lambda section: _distance(zero.value, section.poles[0].value))
        fitting = [section for section in sections if section.room >= zero.order]
        if not fitting:  # a complex pair over two real poles
            fitting = [section for section in sections if section.room]
            fitting[0].poles += fitting[1].poles
            sections = [section for section in sections if section is not fitting[1]]
        fitting[0].zeros.append(zero)
    return _interleaved(sections) if sections else []


def _interleaved(sections: list[_Section]) -> list[_Section]:
    """An order in which the response builds up evenly, at the frequencies of all poles.

    Sorted by damping, the first half of a steep filter would all but remove a band that the second
    half restores, and the solver's errors would be amplified with it.
    """
    w = np.array([abs(pole.value) or 1 for section in sections for pole in section.poles])
    s = 1j * np.append(w, w.min() / 10)
    gains = np.array([_log_size(each.zeros, s) - _log_size(each.poles, s) for each in sections])
    gains -= gains.mean(axis=0)
    waiting, so_far, ordered = list(range(len(sections))), np.zeros(len(s)), []
    while waiting:
        best = waiting.pop(int(np.ptp(so_far + gains[waiting], axis=1).argmin()))
        so_far += gains[best]
        ordered.append(sections[best])
    return ordered


def _log_size(factors: list[_Factor], s: Any) -> Any:
    roots = [x for each in factors for x in (each.value, each.value.conjugate())[: each.order]]
    return sum(np.log(abs(s - root) + _ROUNDING * abs(s)) for root in roots)


def _distance(a: complex, b: complex) -> float:
    return abs(a - b) / (abs(a) + abs(b) or 1)


def _normalised(section: _Section) -> tuple[list[Any], list[Any], Any]:
    """Numerator and denominator, scaled to a gain near 1, and the gain that was taken out."""
    order = sum(pole.order for pole in section.poles)
    w = sum(pole.size for pole in section.poles) / len(section.poles)
    w = ac.where(w > 0, w, 1)
    size = math.prod(ac.maximum(zero.size, w) ** zero.order for zero in section.zeros)
    b = [each / size for each in _product(section.zeros)]
    return b, [each / w**order for each in _product(section.poles)], size / w**order


def _product(factors: list[_Factor]) -> list[Any]:
    if len(factors) < 2:
        return factors[0].polynomial if factors else [1]
    (_, first), (_, second) = (factor.polynomial for factor in factors)
    return [1, first + second, first * second]
