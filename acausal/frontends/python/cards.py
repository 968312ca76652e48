"""How parts, ports and quantities show in a notebook."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from acausal.core.cards import MOST_ROWS, Card, Listing, unit_text
from acausal.core.errors import counted
from acausal.frontends.python.component import Component, contents_of, parts_of
from acausal.frontends.python.language.containers import held_items
from acausal.frontends.python.language.declarations import Declaration, Option, Settable
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.ports import Port, is_loose
from acausal.frontends.python.variants import Variants, member_at

_COLUMNS = ("name", "kind", "value", "unit", "meaning")


def part_card(part: Component) -> Card:
    if isinstance(part, Variants):
        default = part._settings["_default"]
        rows = [(k, repr(level), "yes" * (k == default)) for k, level in part._levels.items()]
        return Card("Variants", "", [Listing(("level", "part", "default"), rows)])
    members = sorted(_declared(part).items(), key=lambda entry: _rank(entry[1]))
    own = Listing(_COLUMNS, (_row(part, name, each) for name, each in members), len(members))
    conditions = [
        (f"{which} {name}", _value_text(value))
        for which in ("initial", "guess")
        for name, value in (part._settings.get(which) or {}).items()
    ]
    parts, start = Listing(("part", "what"), _inner(part)), Listing(("start", "value"), conditions)
    return Card(part._title(), _note(part), [own, parts, start])


def port_card(port: Port) -> Card:
    rows = [_row(None, name, member) for name, member in port._members.items()]
    return Card(repr(port), port._domain._look.name, [Listing(_COLUMNS, rows)])


def expression_card(expression: Expression) -> Card:
    if expression._node.op != "symbol":
        return Card("", repr(expression))
    holder, name = expression._node.value
    if isinstance(holder, Variants):
        level = next(each for each in holder._default_first() if member_at(each, name) is not None)
        return expression_card(member_at(level, name))
    if isinstance(holder, Declaration):
        row = _row(None, holder._name, holder)
    elif isinstance(holder, Port):
        row = _row(None, name, holder._members[name])
    else:
        port, _, member = name.rpartition(".")
        declared = holder._declared[port]._members[member] if port else holder._declared[name]
        row = _row(holder, name, declared)
    owner = f"in a {type(holder).__name__}" if isinstance(holder, Component) else ""
    return Card(repr(expression), owner, [Listing(_COLUMNS[1:], [row[1:]])])


def _note(part: Component) -> str:
    doc = "" if type(part).__module__ == Component.__module__ else type(part).__doc__ or ""
    summary = " ".join(inspect.cleandoc(doc).partition("\n\n")[0].split())
    return summary or contents_of(part) * bool(vars(part) or not part._declared)


def _declared(part: Component) -> dict[str, Any]:
    held = (pair for entry in vars(part).items() for pair in held_items(*entry))
    made = {name: item for name, item in held if is_loose(item) and not name.startswith("_")}
    return part._declared | made


def _rank(declared: object) -> int:
    return 0 if isinstance(declared, Settable | Option) else 1 if isinstance(declared, Port) else 2


def _row(part: Component | None, name: str, declared: Any) -> tuple[str, ...]:
    if isinstance(declared, Port):
        kind = "optional " * (declared._unconnected is not None) + "port"
        return name, kind, declared._domain._look.name, "", declared._doc
    kind, settings = type(declared).__name__.lower(), part._settings if part else {}
    if not isinstance(declared, Settable | Option):
        value = "" if declared.start is None else f"start {_value_text(declared.start)}"
    elif name in settings:
        value = _value_text(settings[name])
    elif declared.default is None or type(declared.default) is object:
        value = "not given"
    else:
        value = _value_text(declared.default) + " (default)" * (part is not None)
    unit = "" if isinstance(declared, Option) else unit_text(declared._si_unit)
    return name, kind, value, unit, str(declared.doc)


def _value_text(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else repr(value)


def _inner(part: Component) -> Iterator[tuple[str, str]]:
    """A long array takes one row."""
    for attribute, parts in parts_of(part).items():
        if len(parts) <= MOST_ROWS // 5:
            yield from ((name, repr(each)) for name, each in parts)
        else:
            classes = dict.fromkeys(type(each).__name__ for _, each in parts)
            yield f"{attribute}[*]", f"{counted(len(parts), 'part')}: {', '.join(classes)}"
