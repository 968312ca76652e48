"""A linear system from its roots, as a chain of sections of first and second order."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Complex
from typing import Any

import numpy as np
from acausal.components._linear import TransferFunction
from acausal.components._math import Gain
from acausal.components._signals import SISO, entries

import acausal as ac

_ROUNDING = 1e-9  # of a root's size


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
