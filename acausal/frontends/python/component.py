"""Components and systems: the parts of a model."""

from __future__ import annotations

import difflib
import inspect
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from acausal.core.cards import Card, Shown, shortened
from acausal.core.errors import ModelError, UnknownAttributeError, counted, suggest
from acausal.core.names import find_respellings
from acausal.frontends.python.keywords import Keywords
from acausal.frontends.python.language.callsite import (
    call_site,
    name_being_assigned,
    place_of_caller,
)
from acausal.frontends.python.language.class_body import (
    RESERVED,
    DeclaredList,
    collect_declarations,
)
from acausal.frontends.python.language.containers import held_items
from acausal.frontends.python.language.declarations import (
    Declaration,
    Input,
    Option,
    Output,
    Settable,
    Shaped,
    is_declared_array,
    is_part,
    next_identity,
)
from acausal.frontends.python.language.expressions import (
    Array,
    Expression,
    as_array,
    refuse_arithmetic,
    spread,
)
from acausal.frontends.python.language.ports import Port, Wiring

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure

    from acausal.ir.names import Names
    from acausal.ir.topology import Topology

_SEVERAL = (Array, list, tuple)
OFFERED = ("graph", "diagram")
FORMERLY = "_formerly"
"""In the settings of a part: the attribute that held it, and where that was given another value."""
_LONGEST_REPR = 1_000  # letters


class Component(Shown):
    """A part. Subclass it, declare its quantities and ports, and write `equations` or `build`.

    Keywords set parameters, options and inputs. `initial=` gives hard conditions at the start and
    `guess=` only steers the solver; both map names within this part to values.
    """

    # The instance dictionary is left to the modeller's own attributes.
    __slots__ = ("__dict__", "__weakref__", "_connections", "_identity", "_is_built", "_settings")
    __signature__ = Keywords()

    _declared: ClassVar[dict[str, Declaration | Port | Option[Any]]] = {}
    _settable: ClassVar[dict[str, Settable | Option[Any]]] = {}
    _shaped_by_options: ClassVar[dict[str, Shaped]] = {}
    _is_shaped: ClassVar[bool] = False
    """Whether construction does more than store values."""
    _hints: ClassVar[dict[str, str]] = {}
    """By a name that users try, what to write instead; by one that it has, what to do about a
    number out of its range. Those of base classes count too."""
    _is_built: bool
    _settings: dict[str, Any]
    _connections: Wiring | None
    _identity: int

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._declared = collect_declarations(cls)
        cls._settable = {
            name: declared
            for name, declared in cls._declared.items()
            if isinstance(declared, Settable | Option)
        }
        cls._shaped_by_options = {
            name: value
            for base in reversed(cls.__mro__)
            for name, value in vars(base).items()
            if isinstance(value, Shaped) and getattr(cls, name) is value
        }
        cls._is_shaped = cls.build is not Component.build or bool(cls._shaped_by_options)
        if inspect.isgeneratorfunction(cls.build):
            raise ModelError(f"{cls.__name__}.build yields; equations belong in equations().")

    def __new__(cls, /, *arguments: Any, **values: Any) -> Self:
        part = super().__new__(cls)
        _set_settings(part, {})
        _set_connections(part, None)
        _set_identity(part, next_identity())
        _set_is_built(part, False)
        return part

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        if positional:
            example = ", ".join(f"{name}=..." for name in list(self._settable)[:3])
            raise ModelError(
                f"{self._called()} takes keywords only: {type(self).__name__}({example})."
                + call_site()
            )
        for name, value in values.items():
            if name not in self._shaped_by_options:
                self._set(name, value)
        if self._is_shaped:
            self._construct(values)

    def _construct(self, values: dict[str, Any]) -> None:
        _set_is_built(self, True)
        for name, shaped in self._shaped_by_options.items():
            vars(self)[name] = shaped.declare(self)
            if name in values:
                setattr(self, name, values[name])
        try:
            self.build()
        except RecursionError:
            raise ModelError(too_deep(self)) from None
        for which in {"initial", "guess"} & values.keys():  # the caller's win over those of build
            getattr(self, which).update(values[which] or {})

    def build(self) -> None:
        """Create and connect the parts inside this one. It runs at construction."""

    def equations(self) -> Iterable[Any]:
        """Yield the equations. This runs once for all instances that have the same options."""
        return ()

    def connect(self, *ports: Any) -> None:
        """Join ports of one domain, or an output and the inputs that it drives.

        Lists of ports and vectors of signals are joined entry by entry.
        """
        if len(ports) < 2:
            raise ModelError(f"connect needs at least two ports.{call_site()}")
        if isinstance(ports[0], _SEVERAL):
            return self._connect_entries(ports)
        domain = getattr(type(ports[0]), "_domain", None)
        for port in ports:
            if not isinstance(port, Port) and not is_signal(port):
                if isinstance(port, _SEVERAL):
                    return self._connect_entries(ports)
                raise ModelError(_explain_unconnectable(port) + call_site())
            if getattr(type(port), "_domain", None) is not domain:
                raise ModelError(_explain_mismatch(self, ports[0], port) + call_site())
        wiring = self._connections
        if wiring is None:
            _set_connections(self, wiring := Wiring())
        wiring.add(ports, place_of_caller())

    def _connect_entries(self, ends: tuple[Any, ...]) -> None:
        shapes = [_shape_of(end) for end in ends]
        if len(set(shapes)) > 1:
            raise ModelError(
                f"Lists and vectors are connected entry by entry, so they need equal lengths, and "
                f"these have the shapes {shapes}. To join all entries at one point, unpack them: "
                f"connect(a, *b).{call_site()}"
            )
        for entries in zip(*ends, strict=True):
            self.connect(*entries)

    def graph(self, *, variants: Mapping[Any, str] | None = None) -> nx.MultiGraph[str]:
        """Like `Model.graph`. It works even if the model does not compile."""
        return _topology(self, variants)[0].graph()

    def diagram(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        expand: Any = (),
        variants: Mapping[Any, str] | None = None,
    ) -> Figure:
        """Like `Model.diagram`. It works even if the model does not compile."""
        from acausal.frontends.python.translation.paths import part_paths
        from acausal.ir.schematic import fold_topology
        from acausal.plotting.diagram.drawing import plot_diagram

        topology, names = _topology(self, variants)
        return plot_diagram(fold_topology(topology, part_paths(names, expand)), file)

    @property
    def initial(self) -> dict[Any, Any]:
        """Hard conditions at the start."""
        conditions: dict[Any, Any] = self._settings.setdefault("initial", {})
        return conditions

    @initial.setter
    def initial(self, conditions: dict[Any, Any]) -> None:
        self._settings["initial"] = conditions

    @property
    def guess(self) -> dict[Any, Any]:
        """Values from which the search for a consistent start sets out."""
        guesses: dict[Any, Any] = self._settings.setdefault("guess", {})
        return guesses

    @guess.setter
    def guess(self, guesses: dict[Any, Any]) -> None:
        self._settings["guess"] = guesses

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self).get(name)
        if isinstance(self._declared.get(name), Option) and self._is_built:
            raise ModelError(
                f"The option {name} of {type(self).__name__} has already shaped this part. "
                f"Create a new part with {name}={value!r}.{call_site()}"
            )
        if name in self._declared or name in ("initial", "guess") or self._array_named(name):
            self._set(name, value)
        elif _is_settable(own) and not _is_settable(value):
            entries = self._spread(name, as_array(own), value)
            for declared, (entry, each) in zip(
                as_array(own).ravel().tolist(), entries, strict=True
            ):
                declared.default = self._accepted(declared, entry, each)
                declared._default_unit = declared._find_written_unit(each)
        elif name in RESERVED:
            raise ModelError(f"{name!r} is reserved; choose another name.{call_site()}")
        elif name.startswith("_") or own is not None or self._takes_attribute(name, value):
            if own is not None and own is not value and is_part(own):
                own._settings[FORMERLY] = name, call_site()
            object.__setattr__(self, name, value)
        else:
            self._set(name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        hint = hint_for(type(self), name) or _suggest_member(name, self._declared | vars(self))
        raise UnknownAttributeError(f"{self._title()} has no {name!r}.{hint}{call_site()}")

    def __repr__(self) -> str:
        shown = [f"{k}={v!r}" for k, v in self._settings.items() if not k.startswith("_")]
        return f"{type(self).__name__}({shortened(', '.join(shown), _LONGEST_REPR)})"

    def _card(self) -> Card:
        from acausal.frontends.python.cards import part_card

        return part_card(self)

    def __copy__(self) -> Component:
        raise ModelError(f"A copy would share its inner parts; use copy.deepcopy.{call_site()}")

    def _title(self) -> str:
        return type(self).__name__

    def _blocks_at(self, name: str) -> list[Component]:
        """Those that an input was given."""
        given = self._settings.get(name)
        return [given] if isinstance(given, Component) else []

    def _called(self) -> str:
        name = name_being_assigned()
        return f"{name} ({type(self).__name__})" if name else self._title()

    def _set(self, name: str, value: Any) -> None:
        declared = self._settable.get(name)
        if declared is not None:
            if value is None and not isinstance(declared, Option):
                self._settings.pop(name, None)
            else:
                self._settings[name] = self._accepted(declared, name, value)
                if type(value) is not float or "_units" in self._settings:
                    self._note_written_unit(declared, name, value)
        elif array := self._array_named(name):
            if isinstance(value, Component) and is_declared_array(getattr(type(value), "y", None)):
                self._settings[name], value = value, value.y  # a block with a vector as its output
            for entry, each in self._spread(name, array.items, value):
                self._set(entry, each)
        elif name in ("initial", "guess"):
            if not hasattr(value, "items") and value is not None:
                raise ModelError(
                    f"{name}= of {self._called()} takes a dict such as {{'w': 0}}, "
                    f"not {value!r}.{call_site()}"
                )
            self._settings[name] = dict(value or {})
        else:
            raise ModelError(self._explain_unsettable(name) + call_site())

    def _note_written_unit(self, declared: Settable | Option[Any], name: str, value: Any) -> None:
        if isinstance(declared, Settable) and (unit := declared._find_written_unit(value)):
            self._settings.setdefault("_units", {})[name] = unit
        else:
            self._settings.get("_units", {}).pop(name, None)

    def _accepted(self, declared: Settable | Option[Any], name: str, value: Any) -> Any:
        try:
            return declared._accept(value)
        except ModelError as error:
            hint = hint_for(type(self), name) if isinstance(value, int | float) else ""
            raise ModelError(f"{name} of {self._called()}: {error}.{hint}{call_site()}") from None

    def _array_named(self, name: str) -> DeclaredList | None:
        found = vars(type(self)).get(name)
        return found if isinstance(found, DeclaredList) and is_declared_array(found.items) else None

    def _spread(self, name: str, declared: Any, value: Any) -> list[tuple[str, Any]]:
        try:
            return spread(name, declared.shape, value, declared.flat[0]._is_directed)
        except ModelError as error:
            raise ModelError(f"{name} of {self._called()}: {error}.{call_site()}") from None

    def _takes_attribute(self, name: str, value: Any) -> bool:
        """From outside, a value or a block under an unknown name is most likely misspelt."""
        frame = sys._getframe(2)
        first = (
            next(iter(frame.f_code.co_varnames), "") if frame.f_code.co_name == "build" else "self"
        )
        if (hasattr(type(self), name) and not is_offered(self, name)) or frame.f_locals.get(
            first
        ) is self:
            return True
        return all(_is_structure(item) for _, item in held_items(name, value))

    def _explain_unsettable(self, name: str) -> str:
        if isinstance(self._declared.get(name), Port):
            return f"{name} of {self._called()} is a port: use connect, not assignment."
        if name in self._declared:
            return (
                f"{name} of {self._called()} is a variable, which the equations determine. "
                f"To set where it starts, give initial={{{name!r}: ...}}."
            )
        known = {**self._settable, **self._shaped_by_options, "initial": None, "guess": None}
        hint = hint_for(type(self), name) or _suggest_member(name, known)
        return f"{self._called()} has no parameter {name!r}.{hint}"


refuse_arithmetic(Component)
_set_settings, _set_connections, _set_identity, _set_is_built = (
    vars(Component)[name].__set__
    for name in ("_settings", "_connections", "_identity", "_is_built")
)


class System(Component):
    """A model put together from outside: assign parts to attributes, then connect them."""

    def __init__(self, name: str = "", **values: Any) -> None:
        self._settings["_name"] = str(name)
        super().__init__(**values)

    def __repr__(self) -> str:
        return f"<System {self._title()!r}: {contents_of(self)}>"

    def _title(self) -> str:
        return str(self._settings.get("_name") or type(self).__name__)

    def _takes_attribute(self, name: str, value: Any) -> bool:
        is_values = isinstance(value, dict) and not any(map(is_part, value.values())) and value
        return not (is_values and difflib.get_close_matches(name, ["initial", "guess"], 1, 0.75))


def parts_of(owner: Component) -> dict[str, list[tuple[str, Component]]]:
    """For each attribute that holds any, the parts with their names."""
    held = {
        attribute: [pair for pair in held_items(attribute, value) if is_part(pair[1])]
        for attribute, value in vars(owner).items()
        if not attribute.startswith("_")
    }
    return {attribute: parts for attribute, parts in held.items() if parts}


def contents_of(owner: Component) -> str:
    wiring, parts = owner._connections or Wiring(), sum(map(len, parts_of(owner).values()))
    connections = len(wiring.sizes) + len(wiring.signals)
    return f"{counted(parts, 'part')}, {counted(connections, 'connection')}"


def _topology(root: Component, variants: Mapping[Any, str] | None) -> tuple[Topology, Names]:
    from acausal.frontends.python.flatten import topology_alone
    from acausal.frontends.python.translation.selection import rules_of

    return topology_alone(root, rules_of(variants))


def is_offered(part: object, name: str) -> bool:
    """Whether the name leads to a method that any modeller may take over for something else."""
    method = getattr(getattr(part, name, None), "__func__", None) if name in OFFERED else None
    return method is not None and method is vars(Component)[name]


def has_own(part: object, name: str) -> bool:
    return hasattr(part, name) and not is_offered(part, name)


def hint_for(cls: type[Component], name: str) -> str:
    """What the class says of this name, in any case and with or without underscores."""
    hints = {
        f"use_{own}": f"It needs none: {own} is optional, so connect it or leave it open."
        for own, port in cls._declared.items()
        if isinstance(port, Port) and port._unconnected is not None
    }
    for base in reversed(cls.__mro__):
        hints |= vars(base).get("_hints", {})
    if name in cls._declared:
        return f" {hints[name]}" if name in hints else ""
    folded = {
        k.replace("_", "").lower(): f" {v}" for k, v in hints.items() if k not in cls._declared
    }
    return folded.get(name.replace("_", "").lower(), "")


def _suggest_member(name: str, members: Mapping[str, Any]) -> str:
    """Return a sentence with the names that may be meant, and what such a quantity is."""
    known = [key for key in members if not key.startswith("_")]
    close = find_respellings(name, known)
    if not close:  # parts and ports are named by words, so a looser likeness is safe for them
        quantities = Declaration, Option, Shaped, Array
        others = [key for key in known if not isinstance(members[key], quantities)]
        close = difflib.get_close_matches(name, others, 3)
    meaning = members[close[0]].doc if close and isinstance(members[close[0]], Settable) else ""
    return suggest(close, known) + (f" ({close[0]}: {meaning})" if meaning else "")


def too_deep(part: Component) -> str:
    return (
        f"{type(part).__name__} contains itself, or parts are nested deeper than Python's "
        f"recursion limit of {sys.getrecursionlimit():,} calls allows. Let an ac.Option count the "
        "levels down and end there, or hold a long chain in a list."
    )


def _shape_of(end: Any) -> tuple[int, ...]:
    if isinstance(end, list | tuple):
        return (len(end), *_shape_of(end[0])) if end else (0,)
    return end.shape if isinstance(end, Array) else ()


def _is_settable(value: object) -> bool:
    return isinstance(as_array(value).flat[0] if is_declared_array(value) else value, Settable)


def _is_structure(value: object) -> bool:
    """Whether it is a declaration, a port, or a part other than a mere signal block."""
    if isinstance(value, Component):
        kinds = {type(declared) for declared in value._declared.values()}
        return Output not in kinds or any(issubclass(kind, Port) for kind in kinds)
    return isinstance(value, Declaration | Port)


def is_signal(value: object) -> bool:
    """Whether it is a handle on an input or an output."""
    if not isinstance(value, Expression) or value._node.op != "symbol":
        return False
    holder, name = value._node.value
    declared = holder._declared.get(name) if isinstance(holder, Component) else holder
    return isinstance(declared, Input | Output)


def _explain_unconnectable(value: object) -> str:
    if isinstance(value, Component):
        ports = [n for n, d in value._declared.items() if isinstance(d, Port | Input | Output)]
        return (
            f"connect takes ports, not the part {type(value).__name__} itself. "
            f"Its ports are: {', '.join(ports) or 'none'}."
        )
    if isinstance(value, type):
        name = value.__name__
        return (
            f"connect was given the class {name} itself. Add parentheses to create one: {name}()."
        )
    return f"connect takes ports, inputs and outputs, and `{value!r}` is none of these."


def _explain_mismatch(owner: Component, *ends: Any) -> str:
    kinds = [type(end).__name__ if isinstance(end, Port) else "a signal" for end in ends]
    described = [f"{_path_within(owner, e)} ({kind})" for e, kind in zip(ends, kinds, strict=True)]
    return (
        f"{described[0]} cannot be connected to {described[1]}: they belong to different "
        "domains. Put a part that has both kinds of port between them, such as a source or sensor."
    )


def _path_within(owner: Component, end: Any) -> str:
    if isinstance(end, Port):
        holder, name = (end, "") if end._part is None else (end._part, end._name)
    else:
        holder, name = end._node.value
    waiting, seen = [("", owner)], set()
    for path, part in waiting:
        if part is holder:
            return ".".join(filter(None, (path, name)))
        if isinstance(part, Component) and id(part) not in seen:
            seen.add(id(part))
            prefix = path + "." * bool(path)
            for attribute, value in vars(part).items():
                waiting.extend(held_items(prefix + attribute, value))
    return f"{type(holder).__name__}.{name}"
