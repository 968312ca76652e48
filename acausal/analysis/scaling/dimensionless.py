"""`ac.dimensionless_groups`: the pure numbers and the scales that a model's parameters form."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from acausal.analysis.arguments import prefix_errors
from acausal.analysis.scaling.buckingham import (
    are_independent,
    choose_simplest_basis,
    find_independent_parameters,
    solve_powers,
)
from acausal.analysis.wording import format_amount, format_omitted, format_table
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, counted, listing
from acausal.core.units.dimensions import Dimension
from acausal.core.units.quantities import dimension_of, si_unit
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import (
    find_paths,
    is_pattern,
    match_members,
    match_slots,
)
from acausal.ir.names import ORDERS
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import (
    apply_overrides,
    evaluate_conditions,
    find_named_initials,
    merge_conditions,
    parse_initial_name,
)
from acausal.simulation.preparation import list_entries
from acausal.tables.piecewise import is_handle

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        if is_handle(self.value):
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

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw how far each group is from 1, and save that if asked."""
        from acausal.analysis.scaling.scaling_plots import plot_groups

        return plot_groups([g.formula for g in self], [g.value for g in self], self.title, file)

    def _generate_groups(self, quantities: list[_Quantity]) -> Iterator[ParameterProduct]:
        """Yield the groups. A later parameter of a dimension is simply divided by the first."""
        firsts: dict[object, str] = {}
        for each in [each for each in quantities if each.path not in self.repeating]:
            first = firsts.setdefault(_make_dimension_key(each), each.path)
            if first != each.path and each.dimension and each.dimension not in self._basis:
                below = {first: Fraction(1)}
            else:
                below = self._solve_powers(each.dimension) or {}
            yield self._multiply({each.path: Fraction(1)} | {k: -n for k, n in below.items()})

    def _solve_powers(self, dimension: Dimension | None) -> dict[str, Fraction] | None:
        powers = solve_powers(dimension, self._basis) if dimension else None
        return {self.repeating[k]: power for k, power in powers.items()} if powers else None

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
    source = _QuantityFinder(
        *apply_overrides(flat_of(as_model(model, variants)), changes, inputs)[:2], changes
    )
    quantities, notes = (
        (source.find_named(wanted, "parameters"), []) if wanted else source.find_relevant()
    )
    fixed = source.find_named(list_entries(repeating), "repeating")
    quantities = list(dict.fromkeys([*quantities, *fixed]))
    if not quantities:
        raise ModelError(
            f"{source.flat.names.title} has no parameter with a unit and a value other than zero. "
            "Declare them as in ac.Parameter('kg')." + "".join(f" {note}" for note in notes)
        )
    title = source.flat.names.title
    return DimensionlessGroups(quantities, _choose_repeating(quantities, fixed), title, notes)


class _QuantityFinder:
    def __init__(self, flat: FlatModel, overrides: dict[int, float], changes: Any) -> None:
        self.flat, self._overrides, self._changes = flat, overrides, changes
        self._p: Floats = evaluate_parameters(flat, overrides)

    def find_relevant(self) -> tuple[list[_Quantity], list[str]]:
        read = find_independent_parameters(self.flat, self._p, self._overrides).tolist()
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
        inner = parse_initial_name(name)
        paths = find_paths(self.flat.names, name if inner is None else inner)[0]
        look_up = self._find_parameters if inner is None else self._find_initial_values
        found = [each for path in paths for each in look_up(path)]
        if usable := [each for each in found if not each.fault]:
            return usable
        raise ModelError(
            f"{found[0].path} {found[0].fault}, so it cannot be part of a group. Leave it out."
            if found
            else f"Nothing that matches {name!r} has a fixed value."
        )

    def _find_parameters(self, path: str) -> Iterator[_Quantity]:
        for member in match_members(self.flat.names, path, parameters=True):
            if member.parameter is not None and member.variable not in self.flat.driven_inputs:
                yield self._read_parameter(member.parameter)
            elif not is_pattern(self.flat.names, path):
                raise ModelError(
                    f"{path} varies during a run. Name a parameter that sets it, or its start as "
                    f"'initial({path})'."
                )

    def _read_parameter(self, index: int) -> _Quantity:
        names = self.flat.names
        unit = names.parameter(index)[1].unit
        return _Quantity(names.parameter_path(index), float(self._p[index]), unit)

    def _find_initial_values(self, path: str) -> Iterator[_Quantity]:
        names = self.flat.names
        own = evaluate_conditions(names, self.flat.initial, self._p)
        starts = merge_conditions(names, own, find_named_initials(self._changes), "parameters")
        for slot in match_slots(names, path):
            variable, order = divmod(slot, ORDERS)
            label = names.variable_path(variable, order)
            if slot not in starts and not order and self.flat.start[variable] >= 0:
                starts[slot] = float(self._p[self.flat.start[variable]])
            if slot in starts:
                yield _Quantity(f"initial({label})", starts[slot], names.slot_unit(slot))


def _make_dimension_key(quantity: _Quantity) -> object:
    return frozenset(quantity.dimension.items())


def _choose_repeating(quantities: list[_Quantity], fixed: list[_Quantity]) -> list[_Quantity]:
    if not are_independent([each.dimension for each in fixed]):
        raise ModelError(
            f"In repeating=: a dimensionless group can be made of "
            f"{listing([each.path for each in fixed])} alone. Leave one out."
        )
    kinds: dict[object, _Quantity] = {}
    for each in [*fixed, *quantities]:
        kinds.setdefault(_make_dimension_key(each), each)
    firsts = list(kinds.values())
    return [
        firsts[k] for k in choose_simplest_basis([each.dimension for each in firsts], len(fixed))
    ]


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
