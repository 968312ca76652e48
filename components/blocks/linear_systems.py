"""Linear systems of any order, given by coefficients, by matrices, or by zeros and poles."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from numbers import Complex
from typing import Any, ClassVar

import numpy as np
from acausal.components._shared.parameters import is_list, to_list
from acausal.components.blocks.interfaces import INIT_TYPE, SISO, get_required_list
from acausal.components.blocks.math import Gain

import acausal as ac

_ROUNDING = 1e-9  # tolerance, relative to the size of a root


class TransferFunction(SISO):
    """A transfer function, given by its coefficients. y = b(s)/a(s)·u.

    The coefficients are in falling powers of s, as in SciPy:

        TransferFunction(b=[2, 4], a=[1, 3])   is   (2·s + 4)/(s + 3)

    Each coefficient is a parameter, such as `"a[1]"`, and their number is fixed at construction.
    With a(s)·z = u, the vector `x` holds the derivatives of z, the highest first and z itself last.
    It starts at `x_start`, or in steady state with `initial={"der(x)": 0}`.

    Beyond an order of about 10, rounding the coefficients moves the poles: use `ZerosAndPoles`.
    """

    nb = ac.Option(default=1, doc="length of b; set from b")
    na = ac.Option(default=1, doc="length of a; set from a")
    b = ac.Parameter(default=1, shape=nb, doc="numerator")
    a = ac.Parameter(shape=na, doc="denominator, at least as long as b")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        if positional:
            raise ac.ModelError("A transfer function takes keywords only, as in b=[1], a=[1, 2].")
        b = get_required_list(self, {"b": 1} | values, "b", "[1]")
        a = get_required_list(self, values, "a", "[1, 2]")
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
        if order := self.na - 1:  # a vector cannot be empty
            self.x_start = ac.Parameter(default=0, shape=order, doc="x at the start")
            self.x = ac.Variable(shape=order, doc="states of the controller canonical form")
            start = self.x_start * ac.vector(_compute_scales(self.a)[1][1:])
            self.x_scaled = ac.Variable(start=start, shape=order, doc="x, scaled to the size of u")

    def equations(self) -> Iterator[Any]:
        w, scales = _compute_scales(self.a)
        yield ac.require(sum(abs(each) for each in to_list(self.a)) > 0, "a must not be all zero")
        if self.na == 1:
            yield ac.dot(self.a, [self.y]) == ac.dot(self.b, [self.u])
            return
        x, first = self.x_scaled, self.na - self.nb
        terms = [ac.der(x[0]) / w, *x]
        yield [ac.der(x[k + 1]) == w * x[k] for k in range(len(x) - 1)]
        yield ac.dot(self.a / ac.vector(scales), terms) == self.u
        yield self.y == ac.dot(self.b / ac.vector(scales[first:]), terms[first:])
        yield self.x == x / ac.vector(scales[1:])


def _compute_scales(a: Any) -> tuple[Any, list[Any]]:
    """Return a typical frequency w, and factors that scale each derivative of z to the size of u.

    Without scaling, the states of a filter at 1 kHz would differ by four decades each, and no
    single tolerance would suit them. w is the geometric mean of the poles that are not at 0.
    """
    numbered = list(enumerate(a))
    (low, last), (high, first) = _find_last_nonzero(numbered), _find_last_nonzero(numbered[::-1])
    w = (low / high) ** (1 / ac.maximum(last - first, 1))
    return w, [low * w ** (k - last) for k, _ in numbered]


def _find_last_nonzero(numbered: list[tuple[int, Any]]) -> tuple[Any, Any]:
    """Return the magnitude and the number of the last nonzero entry, as expressions."""
    size, place = 1, 0
    for k, each in numbered:
        size, place = ac.where(each != 0, abs(each), size), ac.where(each != 0, k, place)
    return size, place


class StateSpace(ac.Component):
    """A linear system in state-space form, with any number of inputs and outputs.

        dx/dt = A·x + B·u
        y = C·x + D·u

    `u` and `y` are vectors even with one entry, so connect `u[0]` and `y[0]`. Each entry of a
    matrix is a parameter, such as `"A[0][1]"`, and the sizes are fixed at construction. It starts
    at `x_start`, or in steady state with `initial={"der(x)": 0}`.
    """

    _hints: ClassVar = INIT_TYPE

    nx = ac.Option(default=1, doc="number of states; set from A")
    nin = ac.Option(default=1, doc="number of inputs; set from B")
    nout = ac.Option(default=1, doc="number of outputs; set from C")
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
        A, B, C = (self._read_rows(values, name, is_row=name == "C") for name in "ABC")
        if is_list(values.get("D")):
            values["D"] = self._read_rows(values, "D", is_row=len(C) == 1)
        sizes = {"nx": len(A), "nin": len(B[0]), "nout": len(C)}
        super().__init__(**sizes | values | {"A": A, "B": B, "C": C})

    def _read_rows(self, values: dict[str, Any], name: str, is_row: bool) -> list[list[Any]]:
        """Return a matrix as a list of rows. A flat list is one row if `is_row`, else a column."""
        rows = get_required_list(self, values, name, "[[1, 0], [0, 1]]")
        return [rows] if is_row and not is_list(rows[0]) else [to_list(row) for row in rows]

    def build(self) -> None:
        self.x = ac.Variable(start=self.x_start, shape=self.nx, doc="states")

    def equations(self) -> Iterator[Any]:
        yield ac.der(self.x) == ac.dot(self.A, self.x) + ac.dot(self.B, self.u)
        yield self.y == ac.dot(self.C, self.x) + ac.dot(self.D, self.u)


@dataclass
class _RootFactor:
    """A real root or a complex pair of roots, with its polynomial."""

    value: complex
    """The root as a number, or −1 if it is symbolic. It only decides how roots are grouped."""
    size: Any
    polynomial: list[Any]

    @property
    def order(self) -> int:
        return len(self.polynomial) - 1


@dataclass
class _FilterSection:
    """A filter stage of first or second order."""

    poles: list[_RootFactor]
    zeros: list[_RootFactor] = field(default_factory=list)

    @property
    def free_order(self) -> int:
        return sum(pole.order for pole in self.poles) - sum(zero.order for zero in self.zeros)


class ZerosAndPoles(SISO):
    """A transfer function, given by its zeros `z` and poles `p` in rad/s, like SciPy's `zpk`.

        y = k·(s − z[0])·(s − z[1])·… / ((s − p[0])·(s − p[1])·…)·u

    Complex roots must come with their conjugates, and there must be no more zeros than poles. The
    block is a chain of sections of order 1 or 2, each with a gain near 1. No polynomial is
    multiplied out, so it stays accurate at high order. It starts at rest, or in steady state with
    `initial="steady"` in the run.

    The real roots become the parameters `z_real[i]` and `p_real[i]`, in the order given. The roots
    above the real axis become `z_pairs[i]` and `p_pairs[i]`, each with its real and imaginary part.
    """

    k = ac.Parameter(default=1, difference=True, doc="factor in front; not the gain at rest")

    def __init__(self, /, *positional: Any, z: Any = (), p: Any = (), **values: Any) -> None:
        if len(to_list(z)) > len(to_list(p)):
            raise ac.ModelError(
                f"{type(self).__name__} has more zeros than poles, so it would differentiate its "
                "input. Add a fast pole to p, or use the block Der."
            )
        self._roots = {"z": _split_roots(to_list(z), "z"), "p": _split_roots(to_list(p), "p")}
        super().__init__(*positional, **values)

    def build(self) -> None:
        signal, gain, self.section = self.u, self.k, []
        zeros, poles = self._declare_roots("z", "zero"), self._declare_roots("p", "pole")
        for section in _group_sections(zeros, poles):
            b, a, section_gain = _normalize_section(section)
            self.section.append(TransferFunction(b=b, a=a, u=signal))
            signal, gain = self.section[-1].y, gain * section_gain
        self.gain = Gain(k=gain, u=signal)
        self.connect(self.gain.y, self.y)

    def _declare_roots(self, letter: str, noun: str) -> list[_RootFactor]:
        """Declare the zeros or the poles as parameters, and return their factors."""
        (real, pairs), factors = self._roots[letter], []
        if real:
            roots: Any = ac.Parameter("rad/s", default=real, shape=len(real), doc=f"real {noun}")
            setattr(self, f"{letter}_real", roots)
            for given, root in zip(real, roots, strict=True):
                value = complex(given) if isinstance(given, Complex) else -1
                factors.append(_RootFactor(value, abs(root), [1, -root]))
        if pairs:
            parts, doc = [[x.real, x.imag] for x in pairs], f"real and imaginary part of a {noun}"
            roots = ac.Parameter("rad/s", default=parts, shape=(len(pairs), 2), doc=doc)
            setattr(self, f"{letter}_pairs", roots)
            for value, (re, im) in zip(pairs, roots, strict=True):
                factors.append(_RootFactor(value, ac.hypot(re, im), [1, -2 * re, re**2 + im**2]))
        return factors


def _split_roots(roots: list[Any], name: str) -> tuple[list[Any], list[complex]]:
    """Return the real roots, and the upper root of each complex pair."""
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
    if unpaired := single + lower:
        x = unpaired[0]
        raise ac.ModelError(
            f"{name} of ZerosAndPoles has {x} without its conjugate, so its output would be "
            f"complex. Add {x.conjugate()} to {name}."
        )
    return real, upper


def _group_sections(zeros: list[_RootFactor], poles: list[_RootFactor]) -> list[_FilterSection]:
    """Group the roots into sections. Each zero joins the nearest poles that can still take it."""
    sections = [_FilterSection([pole]) for pole in poles]
    for zero in sorted(zeros, key=lambda zero: -zero.order):
        sections.sort(key=lambda section: _compute_distance(zero.value, section.poles[0].value))
        fitting = [section for section in sections if section.free_order >= zero.order]
        if not fitting:  # a complex pair over two real poles
            fitting = [section for section in sections if section.free_order]
            fitting[0].poles += fitting[1].poles
            sections = [section for section in sections if section is not fitting[1]]
        fitting[0].zeros.append(zero)
    return _order_sections(sections) if sections else []


def _order_sections(sections: list[_FilterSection]) -> list[_FilterSection]:
    """Order the sections so that the gain builds up evenly, at the frequencies of all poles.

    If they were sorted by damping, the first half of a steep filter would nearly remove a band that
    the second half restores. That would also amplify the solver's errors.
    """
    w = np.array([abs(pole.value) or 1 for section in sections for pole in section.poles])
    s = 1j * np.append(w, w.min() / 10)
    gains = np.array(
        [_compute_log_gain(each.zeros, s) - _compute_log_gain(each.poles, s) for each in sections]
    )
    gains -= gains.mean(axis=0)
    waiting, so_far, ordered = list(range(len(sections))), np.zeros(len(s)), []
    while waiting:
        best = waiting.pop(int(np.ptp(so_far + gains[waiting], axis=1).argmin()))
        so_far += gains[best]
        ordered.append(sections[best])
    return ordered


def _compute_log_gain(factors: list[_RootFactor], s: Any) -> Any:
    """Return the logarithm of the magnitude of the factors' product at the points `s`."""
    roots = [x for each in factors for x in (each.value, each.value.conjugate())[: each.order]]
    return sum(np.log(abs(s - root) + _ROUNDING * abs(s)) for root in roots)


def _compute_distance(a: complex, b: complex) -> float:
    return abs(a - b) / (abs(a) + abs(b) or 1)


def _normalize_section(section: _FilterSection) -> tuple[list[Any], list[Any], Any]:
    """Return the numerator and denominator, scaled to a gain near 1, and the gain taken out."""
    order = sum(pole.order for pole in section.poles)
    w = sum(pole.size for pole in section.poles) / len(section.poles)
    w = ac.where(w > 0, w, 1)
    size = prod(ac.maximum(zero.size, w) ** zero.order for zero in section.zeros)
    b = [each / size for each in _multiply_out(section.zeros)]
    return b, [each / w**order for each in _multiply_out(section.poles)], size / w**order


def _multiply_out(factors: list[_RootFactor]) -> list[Any]:
    """Return the coefficients of the product of the factors, whose order is at most 2."""
    if len(factors) < 2:
        return factors[0].polynomial if factors else [1]
    (_, first), (_, second) = (factor.polynomial for factor in factors)
    return [1, first + second, first * second]
