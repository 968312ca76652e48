"""Chains of heat capacities and resistances: walls, and Foster and Cauer networks."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, Self

import numpy as np
from acausal.components._shared.parameters import check_cell_count, is_list, to_list
from acausal.components._shared.thermal import ROOM_TEMPERATURE, Element1D, HeatPort

import acausal as ac

_NEGLIGIBLE = 1e-9  # fraction of a network's resistance


class _StagedPart(ac.Component):
    """Base of parts whose parameters are lists of equal length. That length sets `count`."""

    _lists: tuple[str, ...] = ()
    _entry = "stage"

    count = ac.Option(default=0, doc="length of the lists; by default, set from them")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        lists = {name: len(values[name]) for name in self._lists if is_list(values.get(name))}
        count = values.pop("count", self.count) or max(lists.values(), default=1)
        if not count or any(length != count for length in lists.values()):
            raise ac.ModelError(
                f"{type(self).__name__} takes an entry of {', '.join(self._lists)} for each "
                f"{self._entry}, and at least one, but the lengths of its lists are {lists}."
            )
        super().__init__(*positional, count=count, **values)


class LayeredWall(_StagedPart):
    """A plane wall of one or more layers that conduct and store heat, from `port_a` to `port_b`.

        rho·cp·∂T/∂t = ∂/∂x (k·∂T/∂x)

    Each layer is cut into `cells` equal slices, with the temperatures `T` at their centres. The
    ports are the two surfaces. Steady conduction is exact, and the error of a transient falls with
    the square of `cells`. A change that lasts a time t needs slices thinner than √(k·t/(rho·cp)). A
    single number in place of a list holds for all layers. A layer's thickness or mass may be 0.
    """

    _lists, _entry = ("thickness", "k", "rho", "cp"), "layer"

    port_a = HeatPort(doc="surface of the first layer")
    port_b = HeatPort(doc="surface of the last layer")
    cells = ac.Option[Any](default=5, doc="slices in each layer, or a list with a number for each")
    A = ac.Parameter("m^2", min=0, doc="area")
    thickness = ac.Parameter("m", min=0, shape=_StagedPart.count, doc="thickness of a layer")
    k = ac.Parameter("W/(m*K)", min=0, shape=_StagedPart.count, doc="conductivity of a layer")
    rho = ac.Parameter("kg/m^3", min=0, shape=_StagedPart.count, doc="density of a layer")
    cp = ac.Parameter("J/(kg*K)", min=0, shape=_StagedPart.count, doc="specific heat of a layer")

    def build(self) -> None:
        slices = sum(self._count_slices())
        self.T = ac.Variable("K", start=ROOM_TEMPERATURE, shape=slices, doc="at a slice's centre")
        self.Q_flow = ac.Variable("W", shape=slices + 1, doc="through a face, towards port_b")

    def _count_slices(self) -> list[int]:
        cells = self.cells if is_list(self.cells) else [self.cells] * self.count
        if len(cells) != self.count:
            raise ac.ModelError(
                f"cells of a LayeredWall is one number, or one for each of its {self.count} "
                f"layers, but it has {len(cells)}."
            )
        return [check_cell_count(self, each) for each in cells]

    def equations(self) -> Iterator[Any]:
        slices = self._count_slices()
        layers = np.repeat(range(self.count), slices).tolist()
        widths = [self.thickness[j] / slices[j] for j in layers]
        C = [self.A * dx * self.rho[j] * self.cp[j] for dx, j in zip(widths, layers, strict=True)]
        halves = [0, *(dx / (2 * self.k[j]) for dx, j in zip(widths, layers, strict=True)), 0]
        T, Q = [self.port_a.T, *self.T, self.port_b.T], self.Q_flow
        for i in range(len(layers) + 1):
            yield self.A * (T[i] - T[i + 1]) == (halves[i] + halves[i + 1]) * Q[i]
        yield self.port_a.Q_flow == Q[0]
        yield from _balance_ladder(self, C, self.T, Q)
        yield ac.require(self.A > 0, "its area A must be above 0")
        for j in range(self.count):
            yield ac.require(self.k[j] > 0, "the conductivity k of each layer must be above 0")


def _balance_ladder(part: Any, C: Any, T: Any, Q: Any) -> Iterator[Any]:
    """Yield the heat balances of a row of bodies. Q[i] enters body i, and Q[i + 1] leaves it."""
    yield part.port_b.Q_flow == -Q[-1]
    for i in range(len(T)):
        yield C[i] * ac.der(T[i]) == Q[i] - Q[i + 1]
    yield ac.stores(sum(C[i] * T[i] for i in range(len(T))))


class FosterNetwork(_StagedPart, Element1D):
    """A data sheet's thermal impedance in Foster form, from junction `port_a` to case `port_b`.

        dT = Σ dT_stage[k]
        tau[k]·d(dT_stage[k])/dt + dT_stage[k] = R[k]·Q_flow

    A step of heat gives Z(t) = Σ R[k]·(1 − exp(−t/tau[k])). The stages are the terms of a fit, not
    places in the device, and heat leaves `port_b` as soon as it enters `port_a`. So the model is
    right only while `port_b` has a constant temperature. Do not chain it with a heat sink, paste or
    another network, which would warm too early. Use `CauerNetwork.from_foster` for that.
    """

    _lists = ("R", "tau")

    R = ac.Parameter("K/W", min=0, shape=_StagedPart.count, doc="resistance of a stage")
    tau = ac.Parameter("s", min=0, shape=_StagedPart.count, doc="time constant of a stage")
    dT_stage = ac.Variable(
        "K", start=0, difference=True, shape=_StagedPart.count, doc="a stage's part of dT"
    )

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dT == sum(self.dT_stage)
        yield self.tau * ac.der(self.dT_stage) + self.dT_stage == self.R * self.Q_flow


class CauerNetwork(_StagedPart):
    """A thermal ladder in Cauer form, from junction `port_a` to case `port_b`. It may be chained.

        C[k]·dT[k]/dt = (T[k−1] − T[k])/R[k−1] − (T[k] − T[k+1])/R[k]

    The first body is at `port_a`, and the last resistance ends at `port_b`.
    `CauerNetwork.from_foster(R, tau)` makes one from the values of a data sheet.
    """

    _lists = ("R", "C")

    port_a = HeatPort(doc="the junction")
    port_b = HeatPort(doc="the case")
    R = ac.Parameter("K/W", min=0, shape=_StagedPart.count, doc="resistance behind a body")
    C = ac.Parameter("J/K", min=0, shape=_StagedPart.count, doc="heat capacity of a body")
    T = ac.Variable(
        "K", start=ROOM_TEMPERATURE, shape=_StagedPart.count, doc="temperature of a body"
    )
    Q_flow = ac.Variable("W", shape=_StagedPart.count, doc="through a resistance, towards port_b")

    @classmethod
    def from_foster(cls, R: Sequence[Any], tau: Sequence[Any], **values: Any) -> Self:
        """Return the ladder that has the same impedance as `FosterNetwork(R=R, tau=tau)`.

        Stages with nearly equal time constants are merged, and stages without resistance are
        dropped. The ladder includes all that the data sheet's measurement included, such as paste.
        """
        resistances, times = _read_fractions(R, "R", "K/W"), _read_fractions(tau, "tau", "s")
        if len(resistances) != len(times) or not any(resistances):
            raise ac.ModelError(
                f"from_foster takes an entry of R and one of tau for each stage, with some R above "
                f"0, but got R = {R} and tau = {tau}."
            )
        capacities, ladder = zip(*_expand_cauer(resistances, times), strict=True)
        return cls(R=list(ladder), C=list(capacities), **values)

    def equations(self) -> Iterator[Any]:
        T = [*self.T, self.port_b.T]
        yield T[0] == self.port_a.T
        for i in range(self.count):
            yield T[i] - T[i + 1] == self.R[i] * self.Q_flow[i]
        yield from _balance_ladder(self, self.C, self.T, [self.port_a.Q_flow, *self.Q_flow])


def _read_fractions(given: Any, name: str, unit: str) -> list[Fraction]:
    """Return the given values in SI units, as exact fractions."""
    values = [ac.Parameter(unit, default=entry).default for entry in to_list(given)]
    if not all(isinstance(value, float) and 0 <= value < math.inf for value in values):
        raise ac.ModelError(
            f"from_foster needs finite numbers of at least 0 for {name}, not {given!r}."
        )
    return [Fraction(value) for value in values]


def _expand_cauer(R: list[Fraction], tau: list[Fraction]) -> Iterator[tuple[float, float]]:
    """Yield C and R of each stage, from Cauer's expansion 1/Z(s) = s·C + 1/(R + …).

    The subtractions cancel many digits if time constants are close, so they use exact fractions. Z
    is top/bottom, two polynomials of equal length with the highest power first.
    """
    merged = {t: sum(r for r, other in zip(R, tau, strict=True) if other == t) for t in tau}
    top, bottom = np.array([Fraction(0)]), np.array([Fraction(1)])
    for t, r in merged.items():
        if r and t:
            top = np.append(t * top, 0) + np.append(0, top) + np.append(0, r * bottom)
            bottom = np.append(t * bottom, 0) + np.append(0, bottom)
    if direct := merged.get(Fraction(0)):
        yield 0.0, float(direct)
    # Nearly equal time constants give a tail of huge capacities behind tiny resistances. It is
    # cut off, because it would only add rounding noise to the heat flows.
    while len(top) > 1 and top[-1] / bottom[-1] > _NEGLIGIBLE * sum(R):
        capacity = bottom[0] / top[1]
        bottom = (bottom - capacity * np.append(top[1:], 0))[1:]
        resistance = top[1] / bottom[0]
        top = top[1:] - resistance * bottom
        yield float(capacity), float(resistance)
