"""Components and systems: the parts of a model."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, ClassVar

from acausal.errors import ModelError, UnknownAttributeError, did_you_mean
from acausal.modeling.callsite import call_site, name_being_assigned
from acausal.modeling.class_body import RESERVED, collect_declarations, held_items
from acausal.modeling.declarations import (
    Declaration,
    Input,
    Option,
    Output,
    Settable,
    next_identity,
)
from acausal.modeling.expressions import Equation, Expression
from acausal.modeling.ports import Port, Wiring


class Component:
    """A part. Subclass it, declare its quantities and ports, and write `equations` or `build`.

    Keywords set parameters, options and inputs. `initial=` gives hard conditions at the start and
    `guess=` only steers the solver; both map names within this part to values.
    """

    # The instance dictionary is left to the modeller's own attributes.
    __slots__ = ("__dict__", "__weakref__", "_connections", "_identity", "_settings")

    _declared: ClassVar[dict[str, Declaration | Port | Option[Any]]] = {}
    _settable: ClassVar[dict[str, Settable | Option[Any]]] = {}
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

    def __new__(cls, *arguments: Any, **values: Any) -> Any:
        part = super().__new__(cls)
        _set_settings(part, {})
        _set_connections(part, None)
        _set_identity(part, next_identity())
        return part

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        if positional:
            example = ", ".join(f"{name}=..." for name in list(self._settable)[:3])
            raise ModelError(
                f"{self._called()} takes keywords only: {type(self).__name__}({example})."
                + call_site()
            )
        for name, value in values.items():
            self._set(name, value)
        self.build()

    def build(self) -> None:
        """Create and connect the parts inside this one. It runs at construction."""

    def equations(self) -> Iterable[Equation]:
        """Yield the equations. This runs once for all instances that have the same options."""
        return ()

    def connect(self, *ports: Port | Expression) -> None:
        """Join ports of one domain, or an output and the inputs that it drives."""
        if len(ports) < 2:
            raise ModelError(f"connect needs at least two ports.{call_site()}")
        domain = getattr(type(ports[0]), "_domain", None)
        for port in ports:
            if not isinstance(port, Port) and not is_signal(port):
                raise ModelError(_explain_unconnectable(port) + call_site())
            if getattr(type(port), "_domain", None) is not domain:
                raise ModelError(_explain_mismatch(self, ports[0], port) + call_site())
        wiring = self._connections
        if wiring is None:
            _set_connections(self, wiring := Wiring())
        wiring.add(ports)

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
        if isinstance(self._declared.get(name), Option) and type(self).build is not Component.build:
            raise ModelError(
                f"The option {name} of {type(self).__name__} has already shaped this part. "
                f"Create a new part with {name}={value!r}.{call_site()}"
            )
        if name in self._declared or name in ("initial", "guess"):
            self._set(name, value)
        elif isinstance(own, Settable) and not isinstance(value, Declaration):
            own.default = self._accepted(own, name, value)
        elif name in RESERVED:
            raise ModelError(f"{name!r} is reserved; choose another name.{call_site()}")
        elif name.startswith("_") or own is not None or self._takes_attribute(name, value):
            object.__setattr__(self, name, value)
        else:
            self._set(name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        hint = did_you_mean(name, [*self._declared, *vars(self)])
        raise UnknownAttributeError(f"{self._title()} has no {name!r}.{hint}{call_site()}")

    def __repr__(self) -> str:
        shown = [f"{k}={v!r}" for k, v in self._settings.items() if not k.startswith("_")]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __copy__(self) -> Component:
        raise ModelError(f"A copy would share its inner parts; use copy.deepcopy.{call_site()}")

    def _title(self) -> str:
        return type(self).__name__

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
        elif name in ("initial", "guess"):
            if not hasattr(value, "items") and value is not None:
                raise ModelError(
                    f"{name}= of {self._called()} takes a dict such as {{'w': 0}}, "
                    f"not {value!r}.{call_site()}"
                )
            self._settings[name] = dict(value or {})
        else:
            raise ModelError(self._explain_unsettable(name) + call_site())

    def _accepted(self, declared: Settable | Option[Any], name: str, value: Any) -> Any:
        try:
            return declared._accept(value)
        except ModelError as error:
            raise ModelError(f"{name} of {self._called()}: {error}.{call_site()}") from None

    def _takes_attribute(self, name: str, value: Any) -> bool:
        """From outside, a number under an unknown name is most likely a misspelt parameter."""
        if isinstance(value, Component | Declaration | Port | list | tuple | dict):
            return True
        return hasattr(type(self), name) or sys._getframe(2).f_locals.get("self") is self

    def _explain_unsettable(self, name: str) -> str:
        if isinstance(self._declared.get(name), Port):
            return f"{name} of {self._called()} is a port: use connect, not assignment."
        if name in self._declared:
            return (
                f"{name} of {self._called()} is a variable, which the equations determine. "
                f"To set where it starts, give initial={{{name!r}: ...}}."
            )
        hint = did_you_mean(name, [*self._settable, "initial", "guess"])
        return f"{self._called()} has no parameter {name!r}.{hint}"


_set_settings, _set_connections, _set_identity = (
    vars(Component)[name].__set__ for name in ("_settings", "_connections", "_identity")
)


class System(Component):
    """A model put together from outside: assign parts to attributes, then connect them."""

    def __init__(self, name: str = "", **values: Any) -> None:
        self._settings["_name"] = str(name)
        super().__init__(**values)

    def __repr__(self) -> str:
        return f"<System {self._title()!r}>"

    def _title(self) -> str:
        return str(self._settings.get("_name") or type(self).__name__)

    def _takes_attribute(self, name: str, value: Any) -> bool:
        return True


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
