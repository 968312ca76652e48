"""The electrical port, and the bases of electrical parts."""

from collections.abc import Generator, Iterator
from typing import Any

from acausal.components._shared.thermal import Dissipative

import acausal as ac

NOMINAL_TEMPERATURE = 300.15  # 27 °C, as in SPICE
_SECOND = ac.quantity("1 s")


class Pin(ac.Port, domain="electrical", color="#1f66c1"):
    """An electrical terminal."""

    v = ac.Across("V", doc="potential")
    i = ac.Through("A", doc="current into the part")


class OnePort(ac.Component):
    """Base of parts with two pins and one current. A subclass adds one law for `v` and `i`."""

    p = Pin()
    n = Pin()
    v = ac.Variable("V", doc="voltage from p to n")
    i = ac.Variable("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield self.v == self.p.v - self.n.v
        yield self.p.i == self.i
        yield self.n.i == -self.i


class TwoPort(ac.Component):
    """Base of parts with two pairs of pins. A subclass adds two laws for `v1`, `i1`, `v2`, `i2`.

    Both currents enter at the positive pins. The sides are isolated, so each needs a ground.
    """

    p1 = Pin(doc="positive pin of side 1")
    n1 = Pin(doc="negative pin of side 1")
    p2 = Pin(doc="positive pin of side 2")
    n2 = Pin(doc="negative pin of side 2")
    v1 = ac.Variable("V", doc="voltage from p1 to n1")
    v2 = ac.Variable("V", doc="voltage from p2 to n2")
    i1 = ac.Variable("A", doc="current from p1 to n1")
    i2 = ac.Variable("A", doc="current from p2 to n2")

    def equations(self) -> Iterator[Any]:
        yield self.v1 == self.p1.v - self.n1.v
        yield self.v2 == self.p2.v - self.n2.v
        yield self.p1.i == self.i1
        yield self.n1.i == -self.i1
        yield self.p2.i == self.i2
        yield self.n2.i == -self.i2


class Semiconductor(Dissipative):
    """Base of devices that have a law with the temperature, and one without."""

    use_temperature_dependency = ac.Option(
        default=False,
        doc="whether it follows its temperature; T_ref, or a parameter of that law, turns it on",
    )
    _thermal_only: tuple[str, ...] = ()
    _fixed_only: tuple[str, ...] = ()
    v_charged: Any
    v_rate: Any

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        given = {name for name, value in values.items() if value is not None}
        own = {n for n in self._thermal_only if getattr(type(self), n).default != self._usual(n)}
        if own or given & {"T_ref", *self._thermal_only}:
            values.setdefault("use_temperature_dependency", True)
        super().__init__(*positional, **values)
        for name in sorted(given.intersection(self._unused())):
            raise ac.ModelError(f"{type(self).__name__}: {self._misplaced(name)}.")

    def _usual(self, name: str) -> Any:
        """The library's default, which a subclass may have changed."""
        cls = next(c for c in type(self).__mro__ if c.__module__.startswith("acausal."))
        return getattr(cls, name).default

    def _unused(self) -> tuple[str, ...]:
        return self._fixed_only if self.use_temperature_dependency else self._thermal_only

    def _misplaced(self, name: str) -> str:
        if not self.use_temperature_dependency:
            return f"{name} counts only with use_temperature_dependency=True"
        others = ", ".join(self._thermal_only)
        return (
            f"{name} belongs to the law without temperature; give either it, or "
            f"use_temperature_dependency=True and any of {others}, T_ref"
        )

    def _rate(self, k: int, v: Any, is_stored: Any) -> Generator[Any, None, Any]:
        """Returns v′, or 0 where that moves no charge.

        C·v′ would ask for the derivative even with C = 0, and a jump of v would be an impulse.
        Here a copy of v is differentiated, and a zero cuts the copy off.
        """
        has, copy, rate = ac.where(is_stored, 1, 0), self.v_charged[k], self.v_rate[k]
        yield has * (ac.der(copy) - rate) + (1 - has) * copy / _SECOND == 0
        yield has * (copy - v) + (1 - has) * rate * _SECOND == 0
        return rate

    def _temperature(self, nominal: Any) -> Any:
        return self.heat_port.T if self.use_temperature_dependency else nominal

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        for name in self._unused():  # also if it is set later, or for one run
            yield ac.require(getattr(self, name) == self._usual(name), self._misplaced(name))
        yield ac.require(self.T_ref > 0, "T_ref must be above 0 K")
        yield ac.require(self.heat_port.T > 0, "its temperature must be above 0 K")
