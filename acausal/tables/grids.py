"""Checks the breakpoints, values and options that a user gives for a table, and converts to SI."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError, ModelError, counted, did_you_mean
from acausal.core.units.quantities import (
    Origin,
    array_to_si,
    conversion,
    is_quantity,
    read_unit,
    split_quantity,
    unit_of,
)

Units = tuple[str | None, ...]


class Numbers(NamedTuple):
    values: Floats  # in SI, if the unit is known
    unit: str | None  # the SI unit
    origin: Origin


def split_axes(x: Any) -> list[Any]:
    """Return a list of axes, for one array of breakpoints or a sequence of such arrays."""
    is_sequence = isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.ndim == 2)
    return list(x) if is_sequence and len(x) and _is_array(x[0]) else [x]


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(getattr(value, "magnitude", value)) > 0


def check_units(units: Any, count: int) -> Units:
    if units is None:
        return (None,) * (count + 1)
    if not isinstance(units, list | tuple) or len(units) != count + 1:
        raise DataError(
            f"units= takes {count + 1} entries, one for each axis and then one for the value, "
            f"as in ('s', 'mV'), not {units!r}"
        )
    return tuple(units)


def numbers_with_gaps(
    given: Any, unit: str | None, what: str, is_difference: bool = False
) -> Numbers:
    """Return a new array in SI. Plain numbers are in `unit`; quantities and texts must fit it."""
    try:
        return _convert(*_split_units(given), unit or None, is_difference)
    except ModelError as error:
        raise DataError(f"{what}: {error}") from None
    except (TypeError, ValueError):
        raise DataError(f"{what} must be real numbers, in rows of equal length") from None


def _split_units(given: Any) -> tuple[Floats, Any]:
    """Return the numbers as they are written, and the unit of all or of each; "" for none."""
    if is_quantity(given):
        return np.array(given.magnitude, dtype=float), unit_of(given)
    if isinstance(given, str) and unit_of(given):
        return np.array(split_quantity(given)[0]), unit_of(given)
    if _holds_units(given):
        values, units = zip(*map(_split_units, given), strict=True)
        each = [np.broadcast_to(unit, v.shape) for v, unit in zip(values, units, strict=True)]
        return np.array(values), np.array(each)
    if np.iscomplexobj(given) or np.asarray(given).dtype.kind in "mM":
        raise TypeError
    return np.array(np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)), ""


def _holds_units(given: Any) -> bool:
    is_of_objects = getattr(getattr(given, "dtype", None), "kind", "") in ("U", "O")
    if not (isinstance(given, list | tuple) or (is_of_objects and np.ndim(given))):
        return False
    if set(map(type, given)) <= {float, int, np.float64}:
        return False
    return any(isinstance(each, str) or is_quantity(each) or _holds_units(each) for each in given)


def _convert(values: Floats, own: Any, unit: str | None, is_difference: bool) -> Numbers:
    """Convert to SI. `own` has the units that values bring; `unit` applies to the other values."""
    if not isinstance(unit, str | None):
        raise ModelError(f"a unit is text, such as 'mV', not {unit!r}")
    written = [str(each) for each in dict.fromkeys(np.ravel(own))]
    if (declared := unit or next(filter(None, written), None)) is None:
        return Numbers(values, None, Origin())
    si = array_to_si([], declared)[1]
    is_difference |= any(symbol.startswith("delta_") for symbol in read_unit(declared).symbols)
    for each in written:
        size, zero = conversion(each or unit or si, si, is_difference)
        if (size, zero) != (1, 0):
            values = np.where(own == each, values * size + zero, values)
    return Numbers(values, si, Origin(declared))


def convert_finite(given: Any, unit: str | None, what: str) -> Numbers:
    """Convert like `numbers_with_gaps`, but raise a DataError for a value that is not finite."""
    found = numbers_with_gaps(given, unit, what)
    values = found.values
    if not np.isfinite(values).all():
        at = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0]
        raise DataError(
            f"{what} hold {np.atleast_1d(values)[*at]} at index {', '.join(map(str, at))}. Leave "
            "that point out, or fill the gap with Table.from_points"
        )
    return found


def convert_ranges(ranges: Any, units: Any) -> tuple[list[Floats], Units]:
    """Return each range in the unit given for it, or else in SI; and return those units."""
    pairs = split_axes(ranges)
    ends, known = [], list(check_units(units, len(pairs)))
    for k, pair in enumerate(pairs):
        values, own, _ = convert_finite(pair, None, "the ranges")
        if own and known[k]:
            zero, one = convert_finite([0, 1], known[k], "units=")[0]
            values = (convert_finite(pair, known[k], "the ranges")[0] - zero) / (one - zero)
        ends.append(values)
        known[k] = known[k] or own
    return ends, tuple(known)


def convert_grid(
    x: Any, y: Any, units: Any
) -> tuple[list[Floats], Floats, Units, tuple[Origin, ...]]:
    """Return rising axes, values to match, the SI units, and how they were written."""
    given = split_axes(x)
    *axis_units, value_unit = check_units(units, len(given))
    value, read = convert_finite(y, value_unit, "the values"), []
    for k, each in enumerate(given):
        what = f"the breakpoints of axis {k}" if len(given) > 1 else "the breakpoints"
        read.append(convert_finite(each, axis_units[k], what))
        _check_order(read[k].values, what)
    axes, values = [axis.values for axis in read], value.values
    _check_shape(tuple(map(len, axes)), values.shape)
    for k, axis in enumerate(axes):
        if axis[0] > axis[-1]:
            axes[k], values = axes[k][::-1].copy(), np.flip(values, k).copy()
    _, si_units, origins = zip(*read, value, strict=True)
    return axes, values, si_units, origins


def _check_order(axis: Floats, what: str) -> None:
    if axis.ndim != 1 or len(axis) < 2:
        raise DataError(f"{what} must be a list of at least 2 numbers, not of shape {axis.shape}")
    steps = np.diff(axis) * np.sign(axis[1] - axis[0])
    k = np.argmax(steps <= 0)
    if steps[k] == 0:
        raise DataError(
            f"{what} repeat {axis[k]:g}, at index {k} and {k + 1}. Remove one; for a jump use "
            "method='previous', or move it a little and give outside='hold'"
        )
    if steps[k] < 0:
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
    """Return an option for each axis. The user gives one for all axes, or one for each."""
    each = tuple(given) if isinstance(given, list | tuple) else (given,) * count
    if len(each) != count:
        raise DataError(f"{name}= has {len(each)} entries for {count} axes")
    if wrong := [e for e in each if choices and not (isinstance(e, str) and e in choices)]:
        message = f"{name}={wrong[0]!r} is none of {', '.join(map(repr, choices))}"
        hint = did_you_mean(str(wrong[0]), choices)
        raise DataError(f"{message}.{hint}" if hint.endswith("?") else message)
    return each
