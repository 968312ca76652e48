"""Sources of voltage and current, and the battery."""

from collections.abc import Iterator
from math import pi
from typing import Any

from acausal.components._shared.parameters import require_not_negative, to_list
from acausal.components._shared.thermal import Dissipative
from acausal.components.electrical.interfaces import OnePort, Pin

import acausal as ac

_OHM = ac.quantity("1 ohm")


class VoltageSource(OnePort):
    """An ideal voltage source. It holds `p` at `v` above `n`. While it delivers power, v·i < 0."""

    v = ac.Input("V", doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class CurrentSource(OnePort):
    """An ideal current source. `i` flows through it from `p` to `n`, and so out of `n`."""

    i = ac.Input("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class ThreePhaseSource(ac.Component):
    """A three-phase voltage source in star connection, from the pins `plug_p[k]` to `pin_n`.

        v[k] = V·sin(2π·f·t + phase − k·2π/3)

    `V` is the peak of a phase: √(2/3) times the RMS voltage between two lines. A negative `f`
    reverses the sequence. As in every source, `i[k]` enters at `plug_p[k]`.
    """

    plug_p = [Pin(doc="line") for _ in range(3)]  # noqa: RUF012
    pin_n = Pin(doc="neutral")
    V = ac.Input("V", doc="peak voltage from a line to the neutral")
    f = ac.Parameter("Hz", doc="frequency")
    phase = ac.Parameter("rad", default=0, doc="angle of v[0] at the time 0")
    v = ac.Variable("V", shape=3, doc="voltage from plug_p[k] to pin_n")
    i = ac.Variable("A", shape=3, doc="current from plug_p[k] to pin_n")

    def equations(self) -> Iterator[Any]:
        angle = 2 * pi * self.f * ac.time + self.phase
        for k, pin in enumerate(self.plug_p):
            yield self.v[k] == self.V * ac.sin(angle - k * 2 * pi / 3)
            yield self.v[k] == pin.v - self.pin_n.v
            yield self.i[k] == pin.i
        yield self.pin_n.i + sum(pin.i for pin in self.plug_p) == 0
        yield ac.supplies()


class BatteryCell(Dissipative, OnePort):
    """A battery as an equivalent circuit: one cell, or `Np` strings of `Ns` equal cells.

    `i` is positive while it charges. Each cell carries i_cell = i/Np and has the voltage v/Ns:

        v/Ns = ocv + R0·i_cell + Σ v_rc[k]
        C[k]·d(v_rc[k])/dt = i_cell − v_rc[k]/R[k]
        capacity·d(soc)/dt = i_cell

    `R` and `C` are lists with an entry for each RC pair. `R`, `C`, `ocv` and `R0` describe one
    cell. Each is a number, a table of `soc`, or a table of `soc` and the heat port's temperature.
    If you set a table of both after construction, as for one run, name it in `thermal_tables`.

    By default it starts full and at rest. Otherwise give `soc` or the resting voltage `v_oc` in
    `initial=`. A run warns if `soc` leaves 0 to 1. Only the resistors make heat, and there is no
    reversible heat, so energy is conserved unless `C` varies or `ocv` depends on the temperature.
    There is no hysteresis or ageing.
    """

    thermal_tables = ac.Option[tuple[str, ...]](
        default=(), doc='parameters that will be given a table of soc and T, as in ["R0", "R[1]"]'
    )
    capacity = ac.Parameter("C", min=0, doc="charge of one cell from empty to full")
    ocv = ac.Parameter("V", min=0, doc="open-circuit voltage of one cell")
    R0 = ac.Parameter("ohm", default=0, min=0, doc="series resistance of one cell")
    Ns = ac.Parameter("1", default=1, min=1, doc="cells in series")
    Np = ac.Parameter("1", default=1, min=1, doc="strings in parallel")
    soc = ac.Variable("1", start=1, nominal=1, doc="state of charge: 0 empty, 1 full")
    v_oc = ac.Variable("V", doc="open-circuit voltage from p to n")
    # Declared in `build`, with an entry for each RC pair.
    R: Any
    C: Any

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        """Derive the options from the values, since `equations` cannot inspect a parameter."""
        cls = type(self)
        lists = {name: to_list(values.pop(name, getattr(cls, name, []))) for name in ("R", "C")}
        laws = {name: values.get(name, getattr(cls, name).default) for name in ("ocv", "R0")}
        laws |= {f"{name}[{k}]": law for name, own in lists.items() for k, law in enumerate(own)}
        named = to_list(values.get("thermal_tables", self.thermal_tables))
        _check_keywords(cls.__name__, lists, named, laws)
        found = [name for name, x in laws.items() if isinstance(x, ac.Table) and len(x.axes) > 1]
        self._pairs = len(lists["R"])
        super().__init__(
            *positional, **values | {"thermal_tables": tuple(sorted({*named, *found}))}
        )
        if self._pairs:
            self.R, self.C = lists["R"], lists["C"]

    def build(self) -> None:
        if self._pairs:  # a vector cannot be empty
            self.R = ac.Parameter("ohm", min=0, shape=self._pairs, doc="resistance of an RC pair")
            self.C = ac.Parameter("F", min=0, shape=self._pairs, doc="capacitance of an RC pair")
            self.v_rc = ac.Variable("V", start=0, shape=self._pairs, doc="voltage of an RC pair")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        i_cell = self.i / self.Np
        drop = self._look_up(self.R0, "R0") * i_cell
        heat = drop * i_cell
        for k in range(self._pairs):
            R, C = self._look_up(self.R[k], f"R[{k}]"), self._look_up(self.C[k], f"C[{k}]")
            v_rc = self.v_rc[k]
            # Multiplied by min(R, 1 Ω), the law holds for R = 0 and for an infinite R alike.
            weight, leak = ac.minimum(R, _OHM), _OHM / ac.maximum(R, _OHM)
            yield weight * C * ac.der(v_rc) == weight * i_cell - leak * v_rc
            drop, heat = drop + v_rc, heat + v_rc**2 / ac.maximum(R, 1e-30 * _OHM)
            yield from _check_table(self.R[k], weight, f"R[{k}]")
            yield from _check_table(self.C[k], C, f"C[{k}]")
        yield self.capacity * ac.der(self.soc) == i_cell
        yield self.v_oc == self.Ns * self._look_up(self.ocv, "ocv")
        yield self.v == self.v_oc + self.Ns * drop
        yield self.loss_power == self.Ns * self.Np * heat
        yield ac.stores(rate=self.v * self.i - self.loss_power)
        yield ac.require(self.capacity > 0, "its capacity must be above 0")
        yield from _check_table(self.ocv, self._look_up(self.ocv, "ocv"), "ocv")
        yield from _check_table(self.R0, self._look_up(self.R0, "R0"), "R0")
        yield ac.require(self.soc >= 0, "it is discharged beyond empty", level="warning")
        yield ac.require(self.soc <= 1, "it is charged beyond full", level="warning")

    def _look_up(self, parameter: Any, name: str) -> Any:
        """Return a parameter's value at the present state of charge and temperature."""
        if name in self.thermal_tables:
            return parameter(self.soc, self.heat_port.T)
        return parameter(self.soc)


def _check_table(parameter: Any, value: Any, name: str) -> Iterator[Any]:
    """Require that a table's axis is a fraction, and that its present `value` is not negative."""
    yield ac.require(
        parameter.breakpoint(-1, 0) < 2,
        f'the axis of {name} must run from 0 to 1; for percent, give "percent" in its units=',
    )
    yield require_not_negative(value, name)


def _check_keywords(
    title: str, lists: dict[str, list[Any]], thermal: list[str], laws: dict[str, Any]
) -> None:
    if len(lists["R"]) != len(lists["C"]):
        raise ac.ModelError(
            f"{title} takes an entry of R and one of C for each RC pair, but R has "
            f"{len(lists['R'])} and C has {len(lists['C'])}. The series resistance is R0."
        )
    if unknown := [name for name in thermal if name not in laws]:
        raise ac.ModelError(
            f"thermal_tables of {title} names {unknown[0]!r}; it can name {', '.join(laws)}."
        )
