"""The electrical port, and the bases of electrical parts."""

from collections.abc import Generator, Iterator
from typing import Any

from acausal.components._shared.thermal import Dissipative

import acausal as ac

NOMINAL_TEMPERATURE = 300.15  # 27 °C, as in SPICE
_SECOND = ac.quantity("1 s")


class Pin(ac.Port, domain="electrical", color="#1f66c1"):
    """The electrical port: a terminal with a potential and a current."""

    v = ac.Across("V", doc="potential")
    i = ac.Through("A", doc="current into the part")


class OnePort(ac.Component):
    """Base of parts with two pins and one current. A subclass adds one equation for `v` and `i`."""

    p = Pin()
    n = Pin()
    v = ac.Variable("V", doc="voltage from p to n")
    i = ac.Variable("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield self.v == self.p.v - self.n.v
        yield self.p.i == self.i
        yield self.n.i == -self.i


class TwoPort(ac.Component):
    """Base of parts with two pairs of pins. A subclass adds two equations.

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
    """Base of devices with two laws: one that depends on the temperature, and one that does not."""

    use_temperature_dependency = ac.Option(
        default=False,
        doc="whether it follows its temperature; T_ref, or a parameter of that law, turns it on",
    )
    # The names of the parameters that only one of the two laws uses.
    _thermal_only: tuple[str, ...] = ()
    _fixed_only: tuple[str, ...] = ()

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        given = {name for name, value in values.items() if value is not None}
        is_changed_by_subclass = any(
            getattr(type(self), name).default != self._get_library_default(name)
            for name in self._thermal_only
        )
        if is_changed_by_subclass or given & {"T_ref", *self._thermal_only}:
            values.setdefault("use_temperature_dependency", True)
        super().__init__(*positional, **values)
        if unused := given.intersection(self._unused_names):
            raise ac.ModelError(f"{type(self).__name__}: {self._explain_unused(min(unused))}.")

    def _get_library_default(self, name: str) -> Any:
        cls = next(c for c in type(self).__mro__ if c.__module__.startswith("acausal."))
        return getattr(cls, name).default

    @property
    def _unused_names(self) -> tuple[str, ...]:
        return self._fixed_only if self.use_temperature_dependency else self._thermal_only

    def _explain_unused(self, name: str) -> str:
        if not self.use_temperature_dependency:
            return f"{name} counts only with use_temperature_dependency=True"
        others = ", ".join(self._thermal_only)
        return (
            f"{name} belongs to the law without temperature; give either it, or "
            f"use_temperature_dependency=True and any of {others}, T_ref"
        )

    def _differentiate(self, k: int, v: Any, is_stored: Any) -> Generator[Any, None, Any]:
        """Return dv/dt if `is_stored`, and otherwise 0. Yield the equations of `v_rate[k]`.

        The plain term C·dv/dt would differentiate v even with C = 0, so a jump of v would become
        an impulse. Instead, a copy of v is differentiated, which is 0 if no charge is stored.
        A subclass declares the vectors `v_charged` for these copies, and `v_rate`.
        """
        has, copy, rate = ac.where(is_stored, 1, 0), self.v_charged[k], self.v_rate[k]
        yield has * (ac.der(copy) - rate) + (1 - has) * copy / _SECOND == 0
        yield has * (copy - v) + (1 - has) * rate * _SECOND == 0
        return rate

    def _get_temperature(self, nominal: Any) -> Any:
        return self.heat_port.T if self.use_temperature_dependency else nominal

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        for name in self._unused_names:  # this catches values that are set after construction
            is_default = getattr(self, name) == self._get_library_default(name)
            yield ac.require(is_default, self._explain_unused(name))
        yield ac.require(self.T_ref > 0, "T_ref must be above 0 K")
        yield ac.require(self.heat_port.T > 0, "its temperature must be above 0 K")
