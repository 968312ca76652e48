"""`ac.dimensionless_groups`: the pure numbers and the scales that a model's parameters form."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import Scalar, find_scalars
from acausal.analysis.scaling.scaling_plots import plot_groups
from acausal.compiler.flat.batches import Batch, find_incidence
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.parameter_values import Changes, evaluate_parameters
from acausal.core.arrays import Indices, Mask, equal_rows, joined, mask_of
from acausal.core.errors import ModelError, counted, listing, prefix_errors
from acausal.core.units.dimensions import BASE_UNITS, Dimension
from acausal.core.units.quantities import dimension_of, si_unit
from acausal.core.wording import format_amount, format_omitted, format_table
from acausal.frontends.python.component import Component
from acausal.ir.names import ORDERS
from acausal.plotting.plots import Figure, File
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import (
    apply_overrides,
    evaluate_conditions,
    find_named_initials,
    merge_conditions,
)
from acausal.simulation.preparation import list_entries
from acausal.symbolic.nodes import ZERO, parameter, substitute, walk
from acausal.tables.parameter_array import ParameterArray

_SCALES = {
    "time": "s",
    "rate": "1/s",
    "length": "m",
    "speed": "m/s",
    "mass": "kg",
    "force": "N",
    "energy": "J",
    "power": "W",
    "voltage": "V",
    "current": "A",
    "temperature": "K",
}
_MAX_PRINTED = 20
_Rows = list[list[Fraction]]


@dataclass(frozen=True)
class ParameterProduct:
    """A dimensionless group or a scale: a product of powers of parameters.

    A negative parameter counts by its size.

    Attributes:
        exponents: The exact power of each parameter, by path.
        formula: The product as text, such as `R·√(C/L)`.
        value: In SI units. `float(product)` gives it too.
        unit: Empty for a dimensionless group.
    """

    exponents: dict[str, Fraction]
    formula: str
    value: float
    unit: str = ""

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"{self.formula} = {format_amount(self.value, self.unit)}"


class _Quantity(NamedTuple):
    path: str
    value: float
    unit: str | None

    @property
    def dimension(self) -> Dimension:
        return dimension_of(self.unit) or {}

    @property
    def fault(self) -> str | None:
        """The reason why it cannot be part of a group, or None."""
        if math.isnan(self.value):
            return "is a table"
        if self.value == 0 or math.isinf(self.value):
            return "is infinite" if self.value else "is zero"
        return "has no unit" if dimension_of(self.unit) is None else None


class DimensionlessGroups(Sequence[ParameterProduct]):
    """The result of `ac.dimensionless_groups`: a sequence of `ParameterProduct`.

    The groups are complete and independent, one for each parameter that does not repeat.

    Attributes:
        parameters: The values that were used, by path.
        repeating: The paths of the parameters that set the scales.
        scales: The "time", "length" and so on that these form, by name.
        title: The system's name.
        notes: What was left out, in words.
    """

    def __init__(
        self, quantities: list[_Quantity], repeating: list[_Quantity], title: str, notes: list[str]
    ) -> None:
        self.parameters = {each.path: each.value for each in quantities}
        self.repeating = [each.path for each in repeating]
        self.title, self.notes = title, tuple(notes)
        self._basis = [each.dimension for each in repeating]
        self._groups = list(self._generate_groups(quantities))
        scales = {name: self._find_scale(unit) for name, unit in _SCALES.items()}
        self.scales = {name: scale for name, scale in scales.items() if scale}

    def __len__(self) -> int:
        return len(self._groups)

    def __getitem__(self, index: Any) -> Any:
        return self._groups[index]

    def scale(self, unit: str) -> ParameterProduct:
        """Return the product of the repeating parameters with this unit, or a named scale."""
        if scale := self._find_scale(si_unit(_SCALES.get(unit, unit))):
            return scale
        raise ModelError(
            f"No product of {listing(self.repeating) or 'the parameters'} has the unit {unit}. Add "
            "one that sets such a size to parameters=: an input, or 'initial(path)'."
        )

    def plot(self, *, file: File = None) -> Figure:
        """Draw how far each group is from 1, and save that if asked."""
        return plot_groups([g.formula for g in self], [g.value for g in self], self.title, file)

    def _generate_groups(self, quantities: list[_Quantity]) -> Iterator[ParameterProduct]:
        """Yield the groups. A later parameter of a dimension is simply divided by the first."""
        firsts: dict[object, str] = {}
        for each in [each for each in quantities if each.path not in self.repeating]:
            first = firsts.setdefault(frozenset(each.dimension.items()), each.path)
            if first != each.path and each.dimension and each.dimension not in self._basis:
                below = {first: Fraction(1)}
            else:
                below = self._solve_powers(each.dimension)
            yield self._multiply({each.path: Fraction(1)} | {k: -n for k, n in below.items()})

    def _solve_powers(self, dimension: Dimension | None) -> dict[str, Fraction]:
        """Return the powers of the repeating parameters whose product has this dimension."""
        rows, pivots = _reduce([*self._basis, dimension or {}])
        if len(self._basis) in pivots:
            return {}
        return {self.repeating[k]: row[-1] for k, row in zip(pivots, rows, strict=True) if row[-1]}

    def _find_scale(self, unit: str) -> ParameterProduct | None:
        powers = self._solve_powers(dimension_of(unit))
        return self._multiply(powers, unit) if powers else None

    def _multiply(self, exponents: dict[str, Fraction], unit: str = "") -> ParameterProduct:
        values = self.parameters
        value = math.prod(abs(values[path]) ** float(power) for path, power in exponents.items())
        symbols = {f"|{path}|" if values[path] < 0 else path: n for path, n in exponents.items()}
        return ParameterProduct(exponents, _format_product(symbols), value, unit)

    def __repr__(self) -> str:
        count = counted(len(self), "dimensionless group")
        heading = f"{self.title}: {counted(len(self.parameters), 'parameter')}, {count}"
        shown = enumerate(self._groups[:_MAX_PRINTED], 1)
        lines = [heading, *(f"  Π{number} = {group}" for number, group in shown)]
        lines += format_omitted(len(self) - _MAX_PRINTED, "  and {:,} more")
        if self.scales:
            rows = [[name, repr(scale)] for name, scale in self.scales.items()]
            lines += [f"Scales, from {listing(self.repeating)}:", *format_table(rows, "<<")]
        return "\n".join([*lines, *self.notes])


def dimensionless_groups(
    model: Component | Model,
    parameters: Any = None,
    *,
    repeating: Any = None,
    inputs: Mapping[Any, Any] | None = None,
    variants: Mapping[Any, str] | None = None,
) -> DimensionlessGroups:
    """Return the dimensionless groups of a model's parameters, by Buckingham's theorem.

    Args:
        parameters: The names or patterns to use, among them inputs and "initial(path)". By default
            those that the equations read, that have a unit and are not zero. A dict, alone or in
            the list, changes values as in `simulate`.
        repeating: Parameters that are to set the scales. By default the exponents are kept small.
    """
    entries = list_entries(parameters)
    changes = {k: v for entry in entries if isinstance(entry, Mapping) for k, v in entry.items()}
    wanted = [entry for entry in entries if not isinstance(entry, Mapping)]
    flat, overrides = apply_overrides(flat_of(as_model(model, variants)), changes, inputs)[:2]
    source, title = _QuantityFinder(flat, overrides, changes), flat.names.title
    quantities, notes = (
        (source.find_named(wanted, "parameters"), []) if wanted else source.find_relevant()
    )
    fixed = source.find_named(list_entries(repeating), "repeating")
    quantities = list(dict.fromkeys([*quantities, *fixed]))
    if not quantities:
        raise ModelError(
            f"{title} has no parameter with a unit and a value other than zero. "
            "Declare them as in ac.Parameter('kg')." + "".join(f" {note}" for note in notes)
        )
    return DimensionlessGroups(quantities, _choose_repeating(quantities, fixed), title, notes)


class _QuantityFinder:
    """Reads the values and units of a model's parameters and initial values."""

    def __init__(self, flat: FlatModel, overrides: Changes, changes: Any) -> None:
        self.flat, self._overrides, self._changes = flat, overrides, changes
        self._p: ParameterArray = evaluate_parameters(flat, overrides)

    def find_relevant(self) -> tuple[list[_Quantity], list[str]]:
        read = _find_independent_parameters(self.flat, self._p, self._overrides).tolist()
        found = [self._read_parameter(index) for index in read if not self._is_direction(index)]
        notes = [
            f"Left out, {why}: {listing(paths)}."
            for fault, why in (("has no unit", "for want of a unit"), ("is a table", "as tables"))
            if (paths := [each.path for each in found if each.fault == fault])
        ]
        return [each for each in found if not each.fault], notes

    def find_named(self, names: list[Any], option: str) -> list[_Quantity]:
        with prefix_errors(f"In {option}=: "):
            return list(dict.fromkeys(each for name in names for each in self._find_usable(name)))

    def _is_direction(self, index: int) -> bool:
        info = self.flat.names.parameter(index)[1]
        return info.is_directed and not dimension_of(info.unit)

    def _find_usable(self, name: Any) -> list[_Quantity]:
        """Return the entries of a name, pattern or vector that can be part of a group."""
        found = list(self._read_fixed(find_scalars(self.flat.names, name)))
        if usable := [each for each in found if not each.fault]:
            return usable
        raise ModelError(
            f"{found[0].path} {found[0].fault}, so it cannot be part of a group. Leave it out."
            if found
            else f"Nothing that matches {name!r} has a fixed value. If it varies during a run, "
            "name a parameter that sets it."
        )

    def _read_parameter(self, index: int) -> _Quantity:
        names = self.flat.names
        unit = names.parameter(index)[1].unit
        return _Quantity(names.parameter_path(index), float(self._p[index]), unit)

    def _read_fixed(self, scalars: list[Scalar]) -> Iterator[_Quantity]:
        """Yield the values, except of inputs that follow a signal and of starts that are open."""
        flat, names = self.flat, self.flat.names
        own = evaluate_conditions(names, flat.initial, self._p)
        starts = merge_conditions(names, own, find_named_initials(self._changes), "parameters")
        for each in scalars:
            variable, order = divmod(each.index, ORDERS)
            if not each.is_initial:
                if names.find(each.path).variable not in flat.driven_inputs:
                    yield self._read_parameter(each.index)
            elif each.index in starts:
                yield _Quantity(each.path, starts[each.index], each.unit)
            elif order == 0 and flat.start[variable] >= 0:
                yield _Quantity(each.path, float(self._p[flat.start[variable]]), each.unit)


def _choose_repeating(quantities: list[_Quantity], fixed: list[_Quantity]) -> list[_Quantity]:
    if len(_reduce([each.dimension for each in fixed])[1]) < len(fixed):
        raise ModelError(
            f"In repeating=: a dimensionless group can be made of "
            f"{listing([each.path for each in fixed])} alone. Leave one out."
        )
    kinds: dict[object, _Quantity] = {}
    for each in [*fixed, *quantities]:
        kinds.setdefault(frozenset(each.dimension.items()), each)
    firsts = list(kinds.values())
    return [firsts[k] for k in _choose_basis([each.dimension for each in firsts], len(fixed))]


def _format_product(exponents: dict[str, Fraction]) -> str:
    """Format a product of powers, such as `c/√(k·m)` or `R·√(C/L)`."""
    roots = {symbol: 2 * power for symbol, power in exponents.items() if power.denominator == 2}
    outside = {symbol: power for symbol, power in exponents.items() if symbol not in roots}
    if roots:
        sign = 1 if max(roots.values()) > 0 else -1
        inside = _format_product({symbol: sign * power for symbol, power in roots.items()})
        outside[f"√({inside})"] = Fraction(sign)
    above = [_format_power(symbol, power) for symbol, power in outside.items() if power > 0]
    below = [_format_power(symbol, -power) for symbol, power in outside.items() if power < 0]
    text = "·".join(above) or "1"
    return f"{text}/({'·'.join(below)})" if len(below) > 1 else "/".join([text, *below])


def _format_power(symbol: str, power: Fraction) -> str:
    if power.denominator > 1:
        return f"{symbol}^({power})"
    return symbol + {1: "", 2: "²", 3: "³"}.get(int(power), f"^{power}")


def _choose_basis(dimensions: Sequence[Dimension], fixed: int) -> list[int]:
    """Choose the repeating dimensions: the first `fixed`, and others for small exponents.

    As in the simplex method, one is exchanged at a time for as long as that helps.
    """
    rows, basis = _reduce(dimensions)
    while True:
        exchanges = [
            (_measure_complexity(_pivot(rows, i, j)), j, i)
            for i, row in enumerate(rows)
            for j, entry in enumerate(row)
            if entry and basis[i] >= fixed
        ]
        if not exchanges or min(exchanges)[0] >= _measure_complexity(rows):
            return sorted(basis)
        _, column, row = min(exchanges)
        rows, basis[row] = _pivot(rows, row, column), column


def _measure_complexity(rows: _Rows) -> Fraction:
    """Return the sum of the exponents. Roots other than square roots cost extra."""
    entries = [entry for row in rows for entry in row if entry]
    return sum((abs(entry) + (entry.denominator > 2) for entry in entries), Fraction())


def _reduce(columns: Sequence[Dimension]) -> tuple[_Rows, list[int]]:
    """Return the reduced row echelon form of the dimensional matrix, and its pivot columns."""
    rows = [[Fraction(column.get(unit, 0)) for column in columns] for unit in BASE_UNITS]
    pivots: list[int] = []
    for j in range(len(columns)):
        top = len(pivots)
        if (i := next((i for i in range(top, len(rows)) if rows[i][j]), None)) is not None:
            rows[top], rows[i] = rows[i], rows[top]
            rows = _pivot(rows, top, j)
            pivots.append(j)
    return rows[: len(pivots)], pivots


def _pivot(rows: _Rows, i: int, j: int) -> _Rows:
    unit_row = [entry / rows[i][j] for entry in rows[i]]
    cleared = [
        [a - row[j] * b for a, b in zip(row, unit_row, strict=True)] if row[j] else row
        for row in rows
    ]
    cleared[i] = unit_row
    return cleared


def _find_independent_parameters(
    flat: FlatModel, p: ParameterArray, overridden: Collection[int]
) -> Indices:
    """Return the parameters that the equations read. Replace a derived one by its sources."""
    events, size = flat.events, len(p)
    is_live = ~_find_idle_rows(flat)
    batches = [batch.take(is_live[batch.rows]) for batch in flat.batches]
    reads = [_find_reads(batch, p)[1] for batch in [*batches, *events.logic, *events.values]]
    is_read = mask_of(size, joined([*reads, events.delays.seconds]))
    is_cut, is_named = mask_of(size, list(overridden)), mask_of(size, flat.parameters.named)
    bindings = [
        _find_reads(batch.take(~is_cut[batch.rows]), p) for batch in flat.parameters.bindings
    ]
    targets, sources = (joined([pair[side] for pair in bindings]) for side in (0, 1))
    is_derived = mask_of(size, targets[_mark_reachable(is_named, sources, targets)[sources]])
    return np.flatnonzero(_mark_reachable(is_read, targets, sources) & is_named & ~is_derived)


def _mark_reachable(marks: Mask, tails: Indices, heads: Indices) -> Mask:
    """Mark everything that the edges from `tails` to `heads` reach from the marked vertices."""
    marks = marks.copy()
    while not marks[reached := heads[marks[tails]]].all():
        marks[reached] = True
    return marks


def _find_reads(batch: Batch, p: ParameterArray) -> tuple[Indices, Indices]:
    """Return pairs of a row and a parameter that it reads, unless a zero multiplies that away."""
    rows, parameters = [], []
    for is_zero, members in equal_rows(p[batch.parameters] == 0) if batch.parameters.size else ():
        zeros = {parameter(k): ZERO for k in np.flatnonzero(is_zero).tolist()}
        left = [
            node.value for node in walk(substitute(batch.template, zeros)) if node.op == "parameter"
        ]
        columns = [*left, *np.flatnonzero(is_zero)]
        rows.append(np.repeat(batch.rows[members], len(columns)))
        parameters.append(batch.parameters[members][:, columns].ravel())
    return joined(rows), joined(parameters)


def _find_idle_rows(flat: FlatModel) -> Mask:
    """Return the rows that only set a port which nothing reads, such as an open heat port."""
    rows, slots = find_incidence(flat.batches)
    variables = slots // ORDERS
    nodes = flat.node_of[variables]
    is_across = flat.names.collect_attribute("role", str)[variables] == "across"
    is_alone = (np.bincount(rows)[rows] == 1) & (np.bincount(nodes)[nodes] == 1)
    return mask_of(flat.row_count, rows[is_across & is_alone & (slots % ORDERS == 0)])
