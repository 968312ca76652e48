"""The units in which a plot shows its series: what `units=` comes to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from acausal.compiler.flat.temperatures import LOWEST_USUAL
from acausal.core.arrays import Floats
from acausal.core.errors import DataError, ModelError, warn
from acausal.core.units.display import display_conversion, is_same_kind
from acausal.results.dataset import Dataset
from acausal.results.series import Units

_SYMBOLS = {"degC": "°C", "degF": "°F", "delta_degC": "Δ°C", "delta_degF": "Δ°F", "percent": "%"}


class Source(Protocol):
    """A result, a file, or the outputs of a study."""

    def _unit(self, path: str) -> str: ...
    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]: ...
    def _is_difference(self, path: str) -> bool | None: ...


class Scale(NamedTuple):
    """An SI value is `size` times the shown one, plus `zero`."""

    unit: str
    size: float = 1.0
    zero: float = 0.0

    def of(self, values: Any) -> Floats:
        return np.asarray((values - self.zero) / self.size)

    def of_change(self, values: Any) -> Floats:
        return np.asarray(values / self.size)

    @property
    def change(self) -> Scale:
        """That of a difference between two values."""
        return Scale("Δ" + self.unit, self.size) if self.zero else self

    def label(self, name: str) -> str:
        return literal(f"{name} [{self.unit}]".strip() if self.unit not in ("", "1") else name)


SECONDS, JOULES = Scale("s"), Scale("J")


def literal(text: str) -> str:
    """matplotlib would set what lies between two $ as a formula."""
    return text.replace("$", r"\$")


def scales_for(
    series: Source, paths: Sequence[str], units: Units, values: Callable[[int], Any]
) -> tuple[Scale, list[Scale]]:
    """Those of the time and of each path. `values(k)` are the SI values of path `k`."""
    own = [series._unit(path) for path in paths]
    if isinstance(units, Mapping):
        time, *wanted = _by_name(series, paths, units)
    else:
        time, *wanted = _by_fit(["s", *own], units)
    if isinstance(series, Dataset):
        _check_known(paths, own, wanted)
    scales = list(map(_scale, paths, own, wanted))
    for k, path in enumerate(paths):
        if scales[k].zero:
            is_difference = series._is_difference(path)
            if _seems_difference(path, values(k)) if is_difference is None else is_difference:
                scales[k] = scales[k].change
    return _scale("the time", "s", time), scales


def audit_scales(units: Units) -> tuple[Scale, Scale]:
    """Those of the time and of the energy."""
    if not isinstance(units, Mapping):
        time, energy = _by_fit(["s", "J"], units)
    elif others := [name for name in units if name not in ("time", "t", "energy")]:
        raise ModelError(f"In units=: an audit has only 'energy' and 'time', not {others[0]!r}.")
    else:
        check_texts(list(units.values()))
        time, energy = units.get("time", units.get("t")), units.get("energy")
    return _scale("the time", "s", time), _scale("the energy", "J", energy)


def _by_name(series: Source, paths: Sequence[str], units: Mapping[Any, str]) -> list[str | None]:
    """A path wins over a pattern. A series that is not drawn may have a unit too."""
    check_texts(list(units.values()))
    time, wanted = None, dict[str, str]()
    for name in sorted(units, key=lambda name: not (isinstance(name, str) and "*" in name)):
        if isinstance(name, str) and name in ("time", "t") and name not in paths:
            time = units[name]
            continue
        try:
            wanted |= dict.fromkeys(series._select(name)[0], units[name])
        except (ModelError, DataError):
            if not (isinstance(name, str) and name == "energy"):  # that of an audit
                raise
    return [time, *map(wanted.get, paths)]


def _by_fit(own: list[str], units: str | Sequence[str] | None) -> list[str | None]:
    given: Any = [] if units is None else [units] if isinstance(units, str) else units
    check_texts(given)
    fitting = {unit: [each for each in given if is_same_kind(each, unit)] for unit in set(own)}
    if isinstance(units, str) and not any(fitting.values()):
        shown = ", ".join(dict.fromkeys(unit or "no unit" for unit in own))
        raise ModelError(f"units={units!r} fits nothing in this plot, which has {shown}.")
    return [next(iter(fitting[unit]), None) for unit in own]


def check_texts(units: Any) -> None:
    if not isinstance(units, list | tuple) or not all(isinstance(each, str) for each in units):
        raise ModelError(
            "units= takes texts, as in {'rotor.w': 'rpm', 'time': 'ms'} or ['degC', 'rpm'], "
            f"not {units!r}."
        )
    for unit in units:
        try:
            display_conversion(unit, None)
        except ModelError as error:
            raise ModelError(f"In units=: {error}.") from None


def _check_known(paths: Sequence[str], own: list[str], wanted: list[str | None]) -> None:
    """A result is in SI even where no unit is declared, but a file may be in anything."""
    for path, unit, other in zip(paths, own, wanted, strict=True):
        if other and not unit:
            raise ModelError(
                f"In units=: {path} has no unit, so it cannot be shown in {other}. Give it one "
                "in ac.read(..., units=)."
            )


def _scale(name: str, own: str, wanted: str | None) -> Scale:
    if wanted is None:
        return Scale(own)
    try:
        return Scale(_SYMBOLS.get(wanted, wanted), *display_conversion(wanted, own or None))
    except ModelError as error:
        raise ModelError(f"In units=: {name} cannot be shown in {wanted}. {error}.") from None


def _seems_difference(path: str, values: Floats) -> bool:
    lowest = np.fmin.reduce(values, axis=None, initial=np.inf)
    if 0 < lowest < LOWEST_USUAL:
        warn(
            f"{path} is drawn as a temperature, though it is as low as {lowest:.3g} K. If it is a "
            f"difference, give units={{{path!r}: 'delta_degC'}}."
        )
    return bool(lowest <= 0)
