"""Turns the `units=` of a plot into the scale in which each series is shown."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError, ModelError, prefix_errors, warn
from acausal.core.units.display import LOWEST_USUAL, display_conversion, is_same_kind
from acausal.core.wording import format_title

Units = Mapping[Any, str] | Sequence[str] | None
"""The units to show: a dict by path or pattern, or a list of which each applies where it fits."""

_SYMBOLS = {"degC": "°C", "degF": "°F", "delta_degC": "Δ°C", "delta_degF": "Δ°F", "percent": "%"}


class UnitSource(NamedTuple):
    """The look-ups that a plot needs from a result, a file, a study or a table."""

    unit: Callable[[str], str]
    """Returns the SI unit of a path, or "" if none is declared."""
    select: Callable[[Any], tuple[list[str], tuple[int, ...]]]
    """Returns the paths that a name stands for, and their shape. It raises for an unknown name."""
    is_difference: Callable[[str], bool | None]
    """Tells whether a path in K is a difference of temperatures, or returns None if unknown."""
    is_si: bool = True
    """A series without a unit is in SI units too. This is true of a result, but not of a file."""


class Scale(NamedTuple):
    """A unit for display. The SI value is `size` times the shown value, plus `zero`."""

    unit: str
    size: float = 1.0
    zero: float = 0.0

    def convert(self, values: Any) -> Floats:
        """Convert SI values to this unit."""
        return np.asarray((values - self.zero) / self.size)

    @property
    def change(self) -> Scale:
        """The scale of a difference between two values, which has no offset."""
        return Scale("Δ" + self.unit, self.size) if self.zero else self

    def label(self, name: str) -> str:
        """Return the axis label "name [unit]", or only the name if there is no unit."""
        return escape_math(format_title(name, self.unit))


SECONDS, JOULES = Scale("s"), Scale("J")


def escape_math(text: str) -> str:
    """Keep matplotlib from setting the text between two $ as a formula."""
    return text.replace("$", r"\$")


def choose_scales(
    source: UnitSource, paths: Sequence[str], units: Units, values: Callable[[int], Any]
) -> tuple[Scale, list[Scale]]:
    """Return the scale of the time, and that of each path.

    `values(k)` returns the SI values of path `k`. They are read only to tell a temperature from a
    difference of temperatures.
    """
    own = [source.unit(path) for path in paths]
    if isinstance(units, Mapping):
        time, *wanted = _match_by_name(source, paths, units)
    else:
        time, *wanted = _match_by_dimension(["s", *own], units)
    scales = []
    for k, (path, unit, shown) in enumerate(zip(paths, own, wanted, strict=True)):
        if shown and not unit and not source.is_si:
            raise ModelError(
                f"In units=: {path} has no unit, so it cannot be shown in {shown}. Give it one "
                "in ac.read(..., units=)."
            )
        scale = _make_scale(path, unit, shown)
        if scale.zero:
            is_difference = source.is_difference(path)
            if is_difference is None:
                is_difference = _is_likely_difference(path, values(k))
            if is_difference:
                scale = scale.change
        scales.append(scale)
    return _make_scale("the time", "s", time), scales


def choose_energy_scales(units: Units) -> tuple[Scale, Scale]:
    """Return the scales of the time and of the energy in an energy audit."""
    if not isinstance(units, Mapping):
        time, energy = _match_by_dimension(["s", "J"], units)
    elif others := [name for name in units if name not in ("time", "t", "energy")]:
        raise ModelError(f"In units=: an audit has only 'energy' and 'time', not {others[0]!r}.")
    else:
        check_unit_names(list(units.values()))
        time, energy = units.get("time", units.get("t")), units.get("energy")
    return _make_scale("the time", "s", time), _make_scale("the energy", "J", energy)


def check_unit_names(units: Any) -> None:
    """Raise a ModelError unless this is a list of known units."""
    if not isinstance(units, list | tuple) or not all(isinstance(each, str) for each in units):
        raise ModelError(
            "units= takes texts, as in {'rotor.w': 'rpm', 'time': 'ms'} or ['degC', 'rpm'], "
            f"not {units!r}."
        )
    for unit in units:
        with prefix_errors("In units=: "):
            display_conversion(unit, None)


def _match_by_name(
    source: UnitSource, paths: Sequence[str], units: Mapping[Any, str]
) -> list[str | None]:
    """Return the unit that a dict gives to the time and to each path. A path beats a pattern."""
    check_unit_names(list(units.values()))
    time, wanted = None, dict[str, str]()
    for name in sorted(units, key=lambda name: not (isinstance(name, str) and "*" in name)):
        if isinstance(name, str) and name in ("time", "t") and name not in paths:
            time = units[name]
            continue
        try:
            wanted |= dict.fromkeys(source.select(name)[0], units[name])
        except (ModelError, DataError):
            if not (isinstance(name, str) and name == "energy"):  # a report's audit uses this key
                raise
    return [time, *map(wanted.get, paths)]


def _match_by_dimension(own: list[str], units: str | Sequence[str] | None) -> list[str | None]:
    """For each SI unit in `own`, return the first of `units` that measures the same quantity."""
    given: Any = [] if units is None else [units] if isinstance(units, str) else units
    check_unit_names(given)
    fitting = {unit: [each for each in given if is_same_kind(each, unit)] for unit in set(own)}
    if isinstance(units, str) and not any(fitting.values()):
        shown = ", ".join(dict.fromkeys(unit or "no unit" for unit in own))
        raise ModelError(f"units={units!r} fits nothing in this plot, which has {shown}.")
    return [next(iter(fitting[unit]), None) for unit in own]


def _make_scale(name: str, own: str, wanted: str | None) -> Scale:
    if wanted is None:
        return Scale(own)
    with prefix_errors(f"In units=: {name} cannot be shown in {wanted}. "):
        return Scale(_SYMBOLS.get(wanted, wanted), *display_conversion(wanted, own or None))


def _is_likely_difference(path: str, kelvins: Floats) -> bool:
    """Take a series that reaches 0 K for a difference, and warn about one that is nearly as low."""
    lowest = np.fmin.reduce(kelvins, axis=None, initial=np.inf)
    if 0 < lowest < LOWEST_USUAL:
        warn(
            f"{path} is drawn as a temperature, though it is as low as {lowest:.3g} K. If it is a "
            f"difference, give units={{{path!r}: 'delta_degC'}}."
        )
    return bool(lowest <= 0)
