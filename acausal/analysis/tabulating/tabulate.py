"""`ac.tabulate`: tables of the outputs of a model in its steady states."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from acausal.analysis.arguments import check_option_names, find_slots, list_options
from acausal.analysis.tabulating.steady_points import SteadySamples
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, did_you_mean, prefix_errors, warn
from acausal.core.units.quantities import si_unit, to_si
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import find_path, find_paths, match_members
from acausal.ir.names import Names
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import apply_overrides
from acausal.tables import grids
from acausal.tables.interpolation import METHODS
from acausal.tables.refinement import GridAxis, RefinementRules, refine_grid
from acausal.tables.table import Choice, Table, annotate_table

_OPTIONS = "parameters", "inputs", "variants", "initial", "guess", "start", "rtol", "atol"
_DEFAULT_SHARE = 1e-4  # of an output's range
_NOISE, _MIN_NOISE = 1e-7, 1e-14  # of an output's size, and in SI

# Each sample is a solve. So the tests are few, and are the breakpoints of the next two halvings.
_RULES = RefinementRules(
    test_shares=(0.25, 0.5, 0.75),
    margin=0.7,
    random_count=24,  # for each axis
    random_margin=1.0,
    min_width=2.0**-32,
    max_points=80_000,
    max_degree=256,
    jump_message="the steady state jumps near {name} = {at:.6g}, as it does at a switch or where "
    "there are several",
)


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
    """Return a `Table` of an output in the steady state, over parameters and inputs.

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
    check_option_names(options, [*_OPTIONS, *list_options(tabulate)])
    model = as_model(model, options.pop("variants", None))
    # The blocks in inputs= add names.
    names = apply_overrides(flat_of(model), None, options.get("inputs"))[0].names
    axes, units = _read_axes(names, over, method), _find_output_units(names, outputs)
    _refuse_repeats(names, axes, options)
    corner = tuple(float(axis.given[0]) for axis in axes)
    samples = SteadySamples(model, corner, [axis.name for axis in axes], list(units), **options)
    tolerances = _read_tolerances(names, tol, units)

    def solve_grid(grid: list[Floats]) -> _SolvedGrid:
        return _SolvedGrid(samples, axes, grid, units, tolerances, outside)

    rules = _RULES._replace(random_count=_RULES.random_count * len(axes))
    with prefix_errors("In ac.tabulate: ", DataError, caught=DataError):
        solved = solve_grid(refine_grid(axes, lambda grid: solve_grid(grid).measure_errors, rules))
    solved.check_uniqueness()
    samples.emit_warnings()
    tables = dict(zip(units, solved.tables, strict=True))
    is_many = isinstance(outputs, list | tuple | np.ndarray)
    return tables if is_many else tables.get(find_path(names, outputs), tables)


def _read_axes(names: Names, over: Any, method: Choice | None) -> list[GridAxis]:
    if not isinstance(over, Mapping) or not over:
        raise ModelError(f"over= takes a dict such as {{'source.v': (0, 2)}}, not {over!r}.")
    methods = grids.per_axis(method, len(over), "method", () if method is None else METHODS)
    axes = []
    for (name, given), own in zip(over.items(), methods, strict=True):
        with prefix_errors(f"In over=, for {name!r}: "):
            axes.append(_read_axis(names, find_path(names, name), given, own))
    return axes


def _read_axis(names: Names, path: str, given: Any, method: str | None) -> GridAxis:
    member = match_members(names, path, parameters=True)[0]
    if member.parameter is None:
        raise ModelError("it is a variable. Drive it with a source, and name that source's input")
    info = names.parameter(member.parameter)[1]
    if not isinstance(given, list | tuple) and np.ndim(getattr(given, "magnitude", given)) != 1:
        raise ModelError(f"give (low, high) or a list of breakpoints, not {given!r}")
    values = floats([to_si(each, info.unit, info.is_difference) for each in given])
    is_range = isinstance(given, tuple) and len(given) == 2
    if len(values) < 2 or len(set(values)) < len(values) or not np.isfinite(values).all():
        raise ModelError("give at least two values, all finite and different")
    method = method or ("spline" if is_range else "linear")
    return GridAxis(np.sort(values), method, is_range, path, info.unit and si_unit(info.unit))


def _refuse_repeats(names: Names, axes: list[GridAxis], options: Mapping[str, Any]) -> None:
    fixed = [
        path
        for which in ("parameters", "inputs")
        for name in options.get(which) or ()
        if not isinstance(name, Table)
        for path in find_paths(names, name)[0]
    ]
    for axis in axes:
        if axis.name in fixed:
            raise ModelError(f"{axis.name} is an axis in over=, and is given a second time.")
        fixed.append(axis.name)


def _find_output_units(names: Names, outputs: Any) -> dict[str, str | None]:
    if not (slots := find_slots(names, outputs, "outputs")):
        raise ModelError("outputs= of ac.tabulate must name at least one variable.")
    units = {names.slot_path(slot): names.slot_unit(slot) for slot in slots}
    return {path: unit and si_unit(unit) for path, unit in units.items()}


def _read_tolerances(names: Names, tol: Any, units: dict[str, str | None]) -> Floats:
    """Return the allowed error of each output, or NaN where the default holds."""
    given = {} if tol is None else tol if isinstance(tol, Mapping) else dict.fromkeys(units, tol)
    found = dict.fromkeys(units, np.nan)
    for name, value in given.items():
        if (path := find_path(names, name)) not in units:
            raise ModelError(f"In tol=: {path} is no output.{did_you_mean(path, units)}")
        with prefix_errors(f"In tol=, for {path}: "):
            found[path] = to_si(value, units[path], is_difference=True)
        if not 0 < found[path] < np.inf:
            raise ModelError(f"tol= must be above 0, not {value!r}.")
    return floats(list(found.values()))


class _SolvedGrid:
    """The steady states at the points of one grid, and a table of them for each output."""

    def __init__(
        self,
        samples: SteadySamples,
        axes: list[GridAxis],
        grid: list[Floats],
        units: dict[str, str | None],
        tolerances: Floats,
        outside: Choice,
    ) -> None:
        self._samples, self._shape = samples, [len(line) for line in grid]
        self._points = list(itertools.product(*(line.tolist() for line in grid)))
        self._values = values = samples.values(self._points)
        noise = _NOISE * abs(values).max(axis=0) + _MIN_NOISE
        default = np.maximum(_DEFAULT_SHARE * np.ptp(values, axis=0), noise)
        self._allowed = np.where(np.isnan(tolerances), default, tolerances)
        self.tables, methods = [], [axis.method for axis in axes]
        for column, (path, unit) in zip(values.T, units.items(), strict=True):
            own = [*(axis.unit for axis in axes), unit]
            table = Table(grid, column.reshape(self._shape), methods, outside, units=own, name=path)
            self.tables.append(annotate_table(table, [*samples.paths, path]))

    def measure_errors(self, coordinates: list[Floats]) -> Floats:
        """Return the error of the worst output at each point, as a share of what is allowed."""
        found = np.column_stack([table(*coordinates) for table in self.tables])
        true = self._samples.values(list(map(tuple, np.transpose(coordinates).tolist())))
        return floats((abs(found - true) / self._allowed).max(axis=1))

    def check_uniqueness(self) -> None:
        """Check that a step from each neighbouring grid point leads to the same values."""
        samples, points, values = self._samples, self._points, self._values
        places = np.arange(len(points)).reshape(self._shape)
        for k in range(places.ndim):
            lines = np.moveaxis(places, k, 0)
            lower, upper = lines[:-1].ravel(), lines[1:].ravel()
            for before, here in zip([*lower, *upper], [*upper, *lower], strict=True):
                other = samples.solve_from(points[before], points[here])
                if not (differs := abs(other - values[here]) > self._allowed).any():
                    continue
                j, describe = int(differs.argmax()), samples.describe
                text = (
                    f"In ac.tabulate, at {describe(points[here])}: there are several steady "
                    f"states. {samples.outputs[j]} is {values[here, j]:.7g} from the start, "
                    f"but {other[j]:.7g} when coming from {describe(points[before])}."
                )
                if not samples.is_steered:
                    raise ModelError(
                        f"{text} Narrow the range, or choose one with initial= or guess=."
                    )
                return warn(f"{text} The table holds the first.")
