"""`ac.tabulate` and its arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from acausal.analysis.naming import slots_for
from acausal.analysis.options import check_names, options_of
from acausal.analysis.tabulating.grid import Axis, Grid
from acausal.analysis.tabulating.steady_points import SteadyPoints
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, did_you_mean
from acausal.core.units.quantities import si_unit, to_si
from acausal.frontends.python.component import Component
from acausal.frontends.python.lookup import members_named, path_of, paths_of, slot_unit
from acausal.ir.names import Names
from acausal.simulation.model import Model, as_model
from acausal.simulation.settings import overridden
from acausal.tables import grids
from acausal.tables.bases import METHODS
from acausal.tables.table import Choice, Table

_OPTIONS = "parameters", "inputs", "variants", "initial", "guess", "start", "rtol", "atol"


def tabulate(
    model: Component | Model,
    over: Mapping[Any, Any],
    outputs: Any,
    *,
    tol: Any = None,
    method: Choice | None = None,
    outside: Choice = "linear",
    **options: Any,
) -> Any:
    """A `Table` of an output in the steady state, over parameters and inputs.

    Args:
        over: An entry for each axis: a tuple `(low, high)` to have breakpoints chosen, or a list
            or an array of breakpoints.
        outputs: A variable. A list, a pattern or a vector gives a dict of tables, by path.
        tol: The error allowed within ranges, in the unit of the output; or a dict by output. By
            default it is 1e-4 of the output's range.
        method: As for `Table`. By default "spline" for a range and "linear" for breakpoints.
        outside: As for `Table`.
        options: `parameters`, `inputs`, `variants`, `initial`, `guess`, `rtol` and `atol`, as for
            `simulate`. A model that depends on the time needs `start`, at which its clock stands.

    Raises:
        ModelError: A point has no steady state, an unstable one or several; or an output drifts.
        DataError: An output jumps, or `tol` needs too many points.
    """
    check_names(options, [*_OPTIONS, *options_of(tabulate)])
    model = as_model(model, options.pop("variants", None))
    names = overridden(model._flat, None, options.get("inputs"))[0].names  # with its new blocks
    axes, units = _axes(names, over, method), _output_units(names, outputs)
    _refuse_repeats(names, axes, options)
    corner = tuple(float(axis.given[0]) for axis in axes)
    points = SteadyPoints(model, corner, [axis.path for axis in axes], list(units), **options)
    grid = Grid(points, axes, units, _tolerances(names, tol, units), outside)
    grid.refine()
    grid.check_uniqueness()
    points.pass_warnings_on()
    tables = dict(zip(units, grid.tables(), strict=True))
    is_many = isinstance(outputs, list | tuple | np.ndarray)
    return tables if is_many else tables.get(path_of(names, outputs), tables)


def _axes(names: Names, over: Any, method: Choice | None) -> list[Axis]:
    if not isinstance(over, Mapping) or not over:
        raise ModelError(f"over= takes a dict such as {{'source.v': (0, 2)}}, not {over!r}.")
    methods = grids.per_axis(method, len(over), "method", () if method is None else METHODS)
    axes = []
    for (name, given), own in zip(over.items(), methods, strict=True):
        try:
            axes.append(_axis(names, path_of(names, name), given, own, 9 if len(over) < 3 else 5))
        except ModelError as error:
            raise ModelError(f"In over=, for {name!r}: {str(error).rstrip('.')}.") from None
    return axes


def _axis(names: Names, path: str, given: Any, method: str | None, count: int) -> Axis:
    member = members_named(names, path, parameters=True)[0]
    if member.parameter is None:
        raise ModelError("it is a variable. Drive it with a source, and name that source's input")
    info = names.parameter(member.parameter)[1]
    if not isinstance(given, list | tuple) and np.ndim(getattr(given, "magnitude", given)) != 1:
        raise ModelError(f"give (low, high) or a list of breakpoints, not {given!r}")
    values = floats([to_si(each, info.unit, info.is_difference) for each in given])
    is_range = isinstance(given, tuple) and len(given) == 2
    if len(values) < 2 or len(set(values)) < len(values) or not np.isfinite(values).all():
        raise ModelError("give at least two values, all finite and different")
    unit, shares = info.unit and si_unit(info.unit), np.linspace(0, 1, count) if is_range else None
    method = method or ("spline" if is_range else "linear")
    return Axis(path, unit, method, np.sort(values), shares)


def _refuse_repeats(names: Names, axes: list[Axis], options: Mapping[str, Any]) -> None:
    fixed = [
        path
        for which in ("parameters", "inputs")
        for name in options.get(which) or ()
        if not isinstance(name, Table)
        for path in paths_of(names, name)[0]
    ]
    for axis in axes:
        if axis.path in fixed:
            raise ModelError(f"{axis.path} is an axis in over=, and is given a second time.")
        fixed.append(axis.path)


def _output_units(names: Names, outputs: Any) -> dict[str, str | None]:
    if not (slots := slots_for(names, outputs, "outputs")):
        raise ModelError("outputs= of ac.tabulate must name at least one variable.")
    units = {names.slot_path(slot): slot_unit(names, slot) for slot in slots}
    return {path: unit and si_unit(unit) for path, unit in units.items()}


def _tolerances(names: Names, tol: Any, units: dict[str, str | None]) -> Floats:
    """NaN where the default holds."""
    given = (
        tol if isinstance(tol, Mapping) else dict.fromkeys(units if tol is not None else (), tol)
    )
    found = dict.fromkeys(units, np.nan)
    for name, value in given.items():
        if (path := path_of(names, name)) not in units:
            raise ModelError(f"In tol=: {path} is no output.{did_you_mean(path, units)}")
        try:
            found[path] = to_si(value, units[path], is_difference=True)
        except ModelError as error:
            raise ModelError(f"In tol=, for {path}: {error}.") from None
        if not 0 < found[path] < np.inf:
            raise ModelError(f"tol= must be above 0, not {value!r}.")
    return floats(list(found.values()))
