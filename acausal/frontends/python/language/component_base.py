"""A component as a holder of values, inner parts and connections.

`ac.Component` adds the methods that need the translation of a model, which builds on this module.
The names of a part belong to the modeller, so all our own attributes begin with an underscore.
"""

from __future__ import annotations

import difflib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

from acausal.core.cards import MAX_ROWS, Card, Listing, Shown, shorten
from acausal.core.errors import ModelError, UnknownAttributeError, counted, suggest
from acausal.core.name_matching import find_respellings
from acausal.frontends.python.language.callsite import (
    cite_call_site,
    describe_new_part,
    find_call_site,
    read_source,
)
from acausal.frontends.python.language.class_body import (
    RESERVED,
    DeclaredList,
    KeywordSignature,
    collect_declarations,
)
from acausal.frontends.python.language.declarations import (
    Declaration,
    Input,
    Option,
    Output,
    Settable,
    Shaped,
    describe_declaration,
    format_value,
    is_declared_array,
    is_part,
    list_attributes,
    list_items,
    next_identity,
)
from acausal.frontends.python.language.expressions import (
    CARD_COLUMNS,
    Array,
    Expression,
    as_array,
    refuse_arithmetic,
    spread,
)
from acausal.frontends.python.language.ports import Port, Wiring, is_loose

OFFERED = ("graph", "diagram")
"""The methods of `ac.Component` whose names a modeller may take for something else."""
FORMERLY = "_formerly"
"""In the settings of a replaced part: the attribute that held it, and the line that replaced it."""

_SEVERAL = (Array, list, tuple)
_MAX_REPR = 1_000  # letters


def _close_after(initialise: Callable[..., None]) -> Callable[..., None]:
    """Wrap an `__init__`, so that a part takes no new plain attribute once it is constructed."""

    @functools.wraps(initialise)
    def wrapper(self: ComponentBase, /, *arguments: Any, **values: Any) -> None:
        initialise(self, *arguments, **values)
        if type(self).__init__ is wrapper:  # otherwise the constructor of a subclass goes on
            _set_is_open(self, False)

    return wrapper


class ComponentBase(Shown):
    # The instance dictionary is left to the modeller's own attributes.
    __slots__ = (
        *("__dict__", "__weakref__"),
        *("_connections", "_identity", "_is_built", "_is_open", "_settings"),
    )
    __signature__ = KeywordSignature()

    _declared: ClassVar[dict[str, Declaration | Port | Option[Any]]] = {}
    _settable: ClassVar[dict[str, Settable | Option[Any]]] = {}
    _options: ClassVar[tuple[str, ...]] = ()
    _shaped_by_options: ClassVar[dict[str, Shaped]] = {}
    _needs_building: ClassVar[bool] = False
    """True if construction does more than store values."""
    _hints: ClassVar[dict[str, str]] = {}
    """Advice for messages. For a name that users try, it says what to write instead. For a name
    that the class has, it says what to do about a value out of range. Base classes count too."""
    _is_built: bool
    _is_open: bool
    """True during construction and in `equations()`, where the part may set any attribute."""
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
        cls._options = tuple(k for k, each in cls._declared.items() if isinstance(each, Option))
        cls._shaped_by_options = {
            name: value
            for base in reversed(cls.__mro__)
            for name, value in vars(base).items()
            if isinstance(value, Shaped) and getattr(cls, name) is value
        }
        cls._needs_building = cls.build is not ComponentBase.build or bool(cls._shaped_by_options)
        if inspect.isgeneratorfunction(cls.build):
            raise ModelError(f"{cls.__name__}.build yields; equations belong in equations().")
        if "__init__" in vars(cls):  # a plain assignment would hide every signature from editors
            setattr(cls, "__init__", _close_after(cls.__init__))  # noqa: B010

    def __new__(cls, /, *arguments: Any, **values: Any) -> Self:
        part = super().__new__(cls)
        _set_settings(part, {})
        _set_connections(part, None)
        _set_identity(part, next_identity())
        _set_is_built(part, False)
        _set_is_open(part, True)
        return part

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        if positional:
            example = ", ".join(f"{name}=..." for name in list(self._settable)[:3])
            raise ModelError(
                f"{self._name_in_error()} takes keywords only: {type(self).__name__}({example})."
                + cite_call_site()
            )
        for name, value in values.items():
            if name not in self._shaped_by_options:
                self._set(name, value)
        if self._needs_building:
            self._construct(values)
        if type(self).__init__ is ComponentBase.__init__:
            _set_is_open(self, False)

    def _construct(self, values: dict[str, Any]) -> None:
        _set_is_built(self, True)
        for name, shaped in self._shaped_by_options.items():
            vars(self)[name] = shaped.declare(self)
            if name in values:
                setattr(self, name, values[name])
        try:
            self.build()
        except RecursionError:
            raise ModelError(explain_deep_nesting(self)) from None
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
            raise ModelError(f"connect needs at least two ports.{cite_call_site()}")
        if isinstance(ports[0], _SEVERAL):
            return self._connect_entries(ports)
        domain = getattr(type(ports[0]), "_domain", None)
        for port in ports:
            if not isinstance(port, Port) and not is_signal(port):
                if isinstance(port, _SEVERAL):
                    return self._connect_entries(ports)
                raise ModelError(_explain_unconnectable(port) + cite_call_site())
            if getattr(type(port), "_domain", None) is not domain:
                raise ModelError(_explain_mismatch(self, ports[0], port) + cite_call_site())
        wiring = self._connections
        if wiring is None:
            _set_connections(self, wiring := Wiring())
        caller = sys._getframe(1)  # a search for the modeller's frame would double the time
        if caller.f_globals is globals():
            wiring.add(ports, find_call_site())
        else:
            wiring.add(ports, read_source(caller.f_code.co_filename, caller.f_lineno))

    def _connect_entries(self, ends: tuple[Any, ...]) -> None:
        shapes = [_find_shape(end) for end in ends]
        if len(set(shapes)) > 1:
            raise ModelError(
                f"Lists and vectors are connected entry by entry, so they need equal lengths, and "
                f"these have the shapes {shapes}. To join all entries at one point, unpack them: "
                f"connect(a, *b).{cite_call_site()}"
            )
        for entries in zip(*ends, strict=True):
            self.connect(*entries)

    @property
    def initial(self) -> dict[Any, Any]:
        """The hard conditions at the start, by names within this part."""
        conditions: dict[Any, Any] = self._settings.setdefault("initial", {})
        return conditions

    @initial.setter
    def initial(self, conditions: dict[Any, Any]) -> None:
        self._settings["initial"] = conditions

    @property
    def guess(self) -> dict[Any, Any]:
        """The values from which the search for a consistent start begins."""
        guesses: dict[Any, Any] = self._settings.setdefault("guess", {})
        return guesses

    @guess.setter
    def guess(self, guesses: dict[Any, Any]) -> None:
        self._settings["guess"] = guesses

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self).get(name)
        if name in self._options and self._is_built:
            raise ModelError(
                f"The option {name} of {type(self).__name__} has already shaped this part. "
                f"Create a new part with {name}={value!r}.{cite_call_site()}"
            )
        if name in self._declared or name in ("initial", "guess") or self._find_array(name):
            self._set(name, value)
        elif _is_settable(own) and not _is_settable(value):
            array = as_array(own)
            entries = self._spread(name, array, value)
            for declared, (entry, each) in zip(array.ravel().tolist(), entries, strict=True):
                declared.default = self._accept(declared, entry, each)
                declared._default_unit = declared._find_written_unit(each)
        elif name in RESERVED:
            raise ModelError(f"{name!r} is reserved; choose another name.{cite_call_site()}")
        elif name.startswith("_") or own is not None or self._takes_attribute(name, value):
            if own is not None and own is not value and is_part(own):
                own._settings[FORMERLY] = name, cite_call_site()
            object.__setattr__(self, name, value)
        else:
            raise ModelError(self._explain_unsettable(name) + cite_call_site())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        hint = _find_hint(type(self), name) or _suggest_member(name, self._declared | vars(self))
        raise UnknownAttributeError(f"{self._title()} has no {name!r}.{hint}{cite_call_site()}")

    def __repr__(self) -> str:
        shown = [f"{k}={v!r}" for k, v in self._settings.items() if not k.startswith("_")]
        return f"{type(self).__name__}({shorten(', '.join(shown), _MAX_REPR)})"

    def __copy__(self) -> Self:
        raise ModelError(
            f"A copy would share its inner parts; use copy.deepcopy.{cite_call_site()}"
        )

    def _card(self) -> Card:
        made = {k: v for k, v in list_attributes(self) if is_loose(v) and not k.startswith("_")}
        members = sorted((self._declared | made).items(), key=lambda entry: _rank(entry[1]))
        own = Listing(CARD_COLUMNS, (self._describe(*member) for member in members), len(members))
        conditions = [
            (f"{which} {name}", format_value(value))
            for which in ("initial", "guess")
            for name, value in (self._settings.get(which) or {}).items()
        ]
        inner = Listing(("part", "what"), _describe_inner_parts(self))
        return Card(
            self._title(), self._summarise(), [own, inner, Listing(("start", "value"), conditions)]
        )

    def _summarise(self) -> str:
        """Return the first paragraph of the class's own docstring, or else count the contents."""
        is_ours = type(self).__module__ == "acausal.frontends.python.component"
        doc = "" if is_ours else inspect.cleandoc(type(self).__doc__ or "")
        if summary := " ".join(doc.partition("\n\n")[0].split()):
            return summary
        return count_contents(self) if vars(self) or not self._declared else ""

    def _describe(self, name: str, declared: Any) -> tuple[str, ...]:
        if not isinstance(declared, Port):
            return describe_declaration(name, declared, self._settings)
        kind = "port" if declared._unconnected is None else "optional port"
        return name, kind, declared._domain._look.name, "", declared._doc

    def _describe_member(self, name: str) -> tuple[str, tuple[str, ...]]:
        port, _, member = name.rpartition(".")
        declared: Any = self._declared[port or name]
        row = self._describe(name, declared._members[member] if port else declared)
        return f"in a {type(self).__name__}", row

    def _title(self) -> str:
        return type(self).__name__

    def _name_in_error(self) -> str:
        """Return the name that the running line gives the part, which does not know its path."""
        return describe_new_part(type(self).__name__) or self._title()

    def _list_blocks_at(self, name: str) -> list[ComponentBase]:
        """Return the blocks that an input was given."""
        given = self._settings.get(name)
        return [given] if isinstance(given, ComponentBase) else []

    def _set(self, name: str, value: Any) -> None:
        declared = self._settable.get(name)
        if declared is not None:
            if value is None and not isinstance(declared, Option):
                self._settings.pop(name, None)
            else:
                self._settings[name] = self._accept(declared, name, value)
                if type(value) is not float or "_units" in self._settings:
                    self._note_written_unit(declared, name, value)
        elif array := self._find_array(name):
            if is_part(value) and is_declared_array(getattr(type(value), "y", None)):
                self._settings[name], value = value, value.y  # a block with a vector as its output
            for entry, each in self._spread(name, array.items, value):
                self._set(entry, each)
        elif name in ("initial", "guess"):
            if not hasattr(value, "items") and value is not None:
                raise ModelError(
                    f"{name}= of {self._name_in_error()} takes a dict such as {{'w': 0}}, "
                    f"not {value!r}.{cite_call_site()}"
                )
            self._settings[name] = dict(value or {})
        else:
            raise ModelError(self._explain_unsettable(name) + cite_call_site())

    def _note_written_unit(self, declared: Settable | Option[Any], name: str, value: Any) -> None:
        if isinstance(declared, Settable) and (unit := declared._find_written_unit(value)):
            self._settings.setdefault("_units", {})[name] = unit
        else:
            self._settings.get("_units", {}).pop(name, None)

    def _accept(self, declared: Settable | Option[Any], name: str, value: Any) -> Any:
        try:
            return declared._accept(value)
        except ModelError as error:
            hint = _find_hint(type(self), name) if isinstance(value, int | float) else ""
            message = f"{name} of {self._name_in_error()}: {error}.{hint}{cite_call_site()}"
            raise ModelError(message) from None

    def _find_array(self, name: str) -> DeclaredList | None:
        found = vars(type(self)).get(name)
        return found if isinstance(found, DeclaredList) and is_declared_array(found.items) else None

    def _spread(self, name: str, declared: Any, value: Any) -> list[tuple[str, Any]]:
        try:
            return spread(name, declared.shape, value, declared.flat[0]._is_directed)
        except ModelError as error:
            raise ModelError(
                f"{name} of {self._name_in_error()}: {error}.{cite_call_site()}"
            ) from None

    def _takes_attribute(self, name: str, value: Any) -> bool:
        """Refuse a value or a block under an unknown name, which is most likely misspelt."""
        if self._is_open or (hasattr(type(self), name) and not is_offered(self, name)):
            return True
        return all(_is_structure(item) for _, item in list_items(name, value))

    def _explain_unsettable(self, name: str) -> str:
        if isinstance(self._declared.get(name), Port):
            return f"{name} of {self._name_in_error()} is a port: use connect, not assignment."
        if name in self._declared:
            return (
                f"{name} of {self._name_in_error()} is a variable, which the equations determine. "
                f"To set where it starts, give initial={{{name!r}: ...}}."
            )
        known = {**self._settable, **self._shaped_by_options, "initial": None, "guess": None}
        hint = _find_hint(type(self), name) or _suggest_member(name, known)
        return f"{self._name_in_error()} has no parameter {name!r}.{hint}"


refuse_arithmetic(ComponentBase)
# These bypass `__setattr__`, which would take a third of the time to create a part.
_set_settings, _set_connections, _set_identity, _set_is_built, _set_is_open = (
    vars(ComponentBase)[name].__set__
    for name in ("_settings", "_connections", "_identity", "_is_built", "_is_open")
)


def count_contents(owner: ComponentBase) -> str:
    """Return the numbers of parts and connections, in words."""
    wiring, parts = owner._connections or Wiring(), sum(map(len, _group_parts(owner).values()))
    connections = len(wiring.sizes) + len(wiring.signals)
    return f"{counted(parts, 'part')}, {counted(connections, 'connection')}"


def is_offered(part: object, name: str) -> bool:
    """Return whether the name still leads to one of our `OFFERED` methods."""
    method = getattr(part, name, None) if name in OFFERED else None
    return inspect.ismethod(method) and method.__qualname__ == f"Drawable.{name}"


def is_signal(value: object) -> bool:
    """Return whether the value stands for an input or an output."""
    if not isinstance(value, Expression) or value._node.op != "symbol":
        return False
    holder, name = value._node.value
    declared = holder._declared.get(name) if isinstance(holder, ComponentBase) else holder
    return isinstance(declared, Input | Output)


def explain_deep_nesting(part: ComponentBase) -> str:
    return (
        f"{type(part).__name__} contains itself, or parts are nested deeper than Python's "
        f"recursion limit of {sys.getrecursionlimit():,} calls allows. Let an ac.Option count the "
        "levels down and end there, or hold a long chain in a list."
    )


def _group_parts(owner: ComponentBase) -> dict[str, list[tuple[str, ComponentBase]]]:
    """Return for each attribute the parts that it holds, with their names."""
    return {
        attribute: [pair for pair in list_items(attribute, value) if is_part(pair[1])]
        for attribute, value in vars(owner).items()
        if not attribute.startswith("_")
    }


def _describe_inner_parts(owner: ComponentBase) -> Iterator[tuple[str, str]]:
    for attribute, parts in _group_parts(owner).items():
        if len(parts) <= MAX_ROWS // 5:
            yield from ((name, repr(each)) for name, each in parts)
        else:  # a long list takes one row
            classes = dict.fromkeys(type(each).__name__ for _, each in parts)
            yield f"{attribute}[*]", f"{counted(len(parts), 'part')}: {', '.join(classes)}"


def _rank(declared: object) -> int:
    """Order the rows of a card: first what can be set, then ports, then variables."""
    return 0 if isinstance(declared, Settable | Option) else 1 if isinstance(declared, Port) else 2


def _find_hint(cls: type[ComponentBase], name: str) -> str:
    """Return the class's advice on a name. Letter case and underscores do not count."""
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


def _find_shape(end: Any) -> tuple[int, ...]:
    if isinstance(end, list | tuple):
        return (len(end), *_find_shape(end[0])) if end else (0,)
    return end.shape if isinstance(end, Array) else ()


def _is_settable(value: object) -> bool:
    return isinstance(as_array(value).flat[0] if is_declared_array(value) else value, Settable)


def _is_structure(value: object) -> bool:
    """Return whether the value is a declaration, a port, or a part other than a signal block."""
    if isinstance(value, ComponentBase):
        classes = {type(declared) for declared in value._declared.values()}
        return Output not in classes or any(issubclass(cls, Port) for cls in classes)
    return isinstance(value, Declaration | Port)


def _explain_unconnectable(value: object) -> str:
    if isinstance(value, ComponentBase):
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


def _explain_mismatch(owner: ComponentBase, *ends: Any) -> str:
    first, second = (
        f"{_find_path(owner, end)} ({type(end).__name__ if isinstance(end, Port) else 'a signal'})"
        for end in ends
    )
    return (
        f"{first} cannot be connected to {second}: they belong to different "
        "domains. Put a part that has both kinds of port between them, such as a source or sensor."
    )


def _find_path(owner: ComponentBase, end: Any) -> str:
    """Return the path of a port or a signal within the part that connects it."""
    holder, name = end._get_holder() if isinstance(end, Port) else end._node.value
    waiting, seen = [("", owner)], set()
    for path, part in waiting:
        if part is holder:
            return ".".join(filter(None, (path, name)))
        if isinstance(part, ComponentBase) and id(part) not in seen:
            seen.add(id(part))
            waiting += [(f"{path}.{k}" if path else k, item) for k, item in list_attributes(part)]
    return f"{type(holder).__name__}.{name}"
