"""Checks what a table is made from, and converts it to SI."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from acausal.arrays import Floats, floats
from acausal.errors import DataError, ModelError, counted, did_you_mean
from acausal.symbolic.units import array_to_si, check_fit, is_quantity, to_si, unit_of

Units = tuple[str | None, ...]


def split_axes(x: Any) -> list[Any]:
    """One array of breakpoints, or a sequence of them."""
    is_sequence = isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.ndim == 2)
    return list(x) if is_sequence and len(x) and _is_array(x[0]) else [x]


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(getattr(value, "magnitude", value)) > 0


def given_units(units: Any, count: int) -> Units:
    if units is None:
        return (None,) * (count + 1)
    if isinstance(units, str) or not isinstance(units, list | tuple) or len(units) != count + 1:
        raise DataError(
            f"units= takes {count + 1} entries, one for each axis and then one for the value, "
            f"as in ('s', 'mV'), not {units!r}"
        )
    return tuple(units)


def numbers_with_gaps(given: Any, unit: str | None, what: str) -> tuple[Floats, str | None]:
    """A new array in SI, and its unit if that is known. Quantities and texts bring their own."""
    try:
        values, own = _with_own_unit(given)
        if own and unit:
            check_fit(array_to_si(0, own)[1], array_to_si(0, unit)[1])
        unit = own or unit
        values, unit = array_to_si(values, unit) if unit else (values, None)
    except ModelError as error:
        raise DataError(f"{what}: {error}") from None
    except (TypeError, ValueError):
        raise DataError(f"{what} must be real numbers, in rows of equal length") from None
    return values, unit


def numbers(given: Any, unit: str | None, what: str) -> tuple[Floats, str | None]:
    values, unit = numbers_with_gaps(given, unit, what)
    if not np.isfinite(values).all():
        at = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0]
        raise DataError(
            f"{what} hold {np.atleast_1d(values)[*at]} at index {', '.join(map(str, at))}. Leave "
            "that point out, or fill the gap with Table.from_points"
        )
    return values, unit


def ranges_in_units(ranges: Any, units: Any) -> tuple[list[Floats], Units]:
    """Each in the unit that is given for it. One that brings its own is otherwise in SI."""
    pairs = split_axes(ranges)
    ends, known = [], list(given_units(units, len(pairs)))
    for k, pair in enumerate(pairs):
        values, own = numbers(pair, None, "the ranges")
        if own and known[k]:
            zero, one = numbers([0, 1], known[k], "units=")[0]
            values = (numbers(pair, known[k], "the ranges")[0] - zero) / (one - zero)
        ends.append(values)
        known[k] = known[k] or own
    return ends, tuple(known)


def _with_own_unit(given: Any) -> tuple[Floats, str | None]:
    if is_quantity(given):
        return np.array(given.magnitude, dtype=float), unit_of(given)
    if isinstance(given, list | tuple) and given and (unit := unit_of(given[0])):
        return floats([to_si(each, unit) for each in given]), array_to_si(0, unit)[1]
    if np.iscomplexobj(given) or np.asarray(given).dtype.kind in "mM":
        raise TypeError
    return np.array(np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)), None


def checked_grid(x: Any, y: Any, units: Any) -> tuple[list[Floats], Floats, Units]:
    """Rising axes, values to match, and the SI units."""
    given = split_axes(x)
    *axis_units, value_unit = given_units(units, len(given))
    values, value_unit = numbers(y, value_unit, "the values")
    axes = []
    for k, each in enumerate(given):
        what = "the breakpoints" + f" of axis {k}" * (len(given) > 1)
        axis, axis_units[k] = numbers(each, axis_units[k], what)
        _check_order(axis, what)
        axes.append(axis)
    _check_shape(tuple(map(len, axes)), values.shape)
    for k in [k for k, axis in enumerate(axes) if axis[0] > axis[-1]]:
        axes[k], values = axes[k][::-1].copy(), np.flip(values, k).copy()
    return axes, values, (*axis_units, value_unit)


def _check_order(axis: Floats, what: str) -> None:
    if axis.ndim != 1 or len(axis) < 2:
        raise DataError(f"{what} must be a list of at least 2 numbers, not of shape {axis.shape}")
    steps = np.diff(axis) * np.sign(axis[1] - axis[0])
    for k in np.flatnonzero(steps <= 0)[:1]:
        if steps[k] == 0:
            raise DataError(
                f"{what} repeat {axis[k]:g}, at index {k} and {k + 1}. Remove one; for a jump use "
                "method='previous', or move it a little and give outside='hold'"
            )
        raise DataError(
            f"{what} must rise or fall throughout, but turn at index {k} ({axis[k]:g}, then "
            f"{axis[k + 1]:g}). Sort them, or use Table.from_points"
        )


def _check_shape(wanted: tuple[int, ...], found: tuple[int, ...]) -> None:
    if found == wanted:
        return
    if len(wanted) == len(found) == 1:
        raise DataError(
            f"it has {counted(wanted[0], 'breakpoint')} but {counted(found[0], 'value')}"
        )
    hint = " Transpose them." if found == wanted[::-1] else ""
    if len(found) == 1 and set(wanted) == set(found):
        hint = " For a list of points use Table.from_points."
    raise DataError(
        f"its axes need values of the shape {wanted}, not {found}.{hint} Entry [i, j] belongs to "
        "point i of the first axis and j of the second"
    )


def per_axis(given: Any, count: int, name: str, choices: Collection[str] = ()) -> tuple[Any, ...]:
    """One setting for all axes, or one for each."""
    each = tuple(given) if isinstance(given, list | tuple) else (given,) * count
    if len(each) != count:
        raise DataError(f"{name}= has {len(each)} entries for {count} axes")
    for wrong in [e for e in each if choices and not (isinstance(e, str) and e in choices)]:
        listed = ", ".join(map(repr, choices))
        hint = did_you_mean(str(wrong), choices)
        raise DataError(f"{name}={wrong!r} is none of {listed}" + f".{hint}" * hint.endswith("?"))
    return each
