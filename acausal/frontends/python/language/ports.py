"""Ports: where parts join, with across variables that agree and through variables that balance."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar

from acausal.core.cards import Card, Listing, Shown
from acausal.core.errors import ModelError, UnknownAttributeError, did_you_mean
from acausal.core.units.quantities import to_si
from acausal.frontends.python.language.callsite import cite_call_site
from acausal.frontends.python.language.declarations import (
    Declaration,
    Shaped,
    Variable,
    describe_declaration,
    is_declared_array,
    list_items,
    map_items,
    next_identity,
)
from acausal.frontends.python.language.expressions import (
    CARD_COLUMNS,
    Expression,
    refuse_arithmetic,
    spread,
)
from acausal.ir.model_ir import ConnectorType
from acausal.ir.source import Source
from acausal.ir.topology import Domain
from acausal.symbolic import nodes

AnyPort = TypeVar("AnyPort", bound="Port")


class _PortVariable(Variable):
    def __get__(self, port: Any, owner: type | None = None) -> Expression:
        if port is None:
            return self
        if port._part is None:
            return Expression(nodes.symbol(port, self._name, self._reads))
        return Expression(nodes.symbol(port._part, f"{port._name}.{self._name}", self._reads))


class Across(_PortVariable):
    """A potential, such as a voltage: connected ports share it."""

    _role = "across"


class Through(_PortVariable):
    """A flow into the part, such as a current: over connected ports it sums to zero."""

    _role = "through"


class _PortArray:
    def __init__(self, items: Any) -> None:
        self.items = items

    def __get__(self, port: Any, owner: type | None = None) -> Any:
        return map_items(self.items, lambda item: item.__get__(port))


class Port(Shown):
    """Subclass it with `Across` and `Through` variables to make a physical domain.

    `unconnected={"T": T_ref}` makes a port optional: while nothing is connected, its across
    variables take these values and its flows are whatever the part needs.

    The energy audit takes a port's power from its units: across times through, or through times
    the rate of across, or through alone if that is in W. A method `power(self)` says otherwise.

    With a method `residual(self, other)` the port is overconstrained; see `ac.link`.

    `class Pipe(ac.Port, domain="air", color="teal")` gives it a name and a colour for diagrams.
    """

    __slots__ = ("_doc", "_identity", "_name", "_part", "_unconnected")

    _members: ClassVar[dict[str, _PortVariable]] = {}
    _domain: ClassVar[type[Port]]
    """The class that declared the variables. Ports connect only within one domain."""
    _type: ClassVar[ConnectorType] = ConnectorType("Port", (), (), ())
    _look: ClassVar[Domain] = Domain("Port")
    _is_overconstrained: ClassVar[bool] = False

    def __init_subclass__(cls, *, domain: str | None = None, color: str | None = None) -> None:
        own: dict[str, Any] = {}
        for attribute, value in list(vars(cls).items()):
            if isinstance(value, Declaration | Port | Shaped) or is_declared_array(value):
                own |= list_items(attribute, value)
            if is_declared_array(value):
                setattr(cls, attribute, _PortArray(value))
        for name, member in own.items():
            if not isinstance(member, _PortVariable):
                raise ModelError(
                    f"{cls.__name__}.{name}: a port holds only ac.Across and ac.Through, of fixed "
                    "shapes. For a bundle of ports, give the part a list of them."
                )
            member._name = name
        if own:
            cls._members, cls._domain = cls._members | own, cls
            cls._look = Domain(str(domain or cls.__name__), color)
            potentials = tuple(k for k, each in cls._members.items() if isinstance(each, Across))
            flows = tuple(k for k, each in cls._members.items() if isinstance(each, Through))
            cls._type = ConnectorType(cls.__name__, tuple(cls._members), potentials, flows)
        elif domain or color:
            raise ModelError(
                f"{cls.__name__} declares no variables, so it is no domain of its own and takes "
                "no domain= or color=."
            )
        across, through = len(cls._type.across), len(cls._type.through)
        cls._is_overconstrained = callable(getattr(cls, "residual", None))
        if across != through and across and through and not cls._is_overconstrained:
            raise ModelError(
                f"The port {cls.__name__} has {across} across and {through} through variables; "
                "it needs as many of one as of the other, or else a method `residual`."
            )

    def __init__(self, *, unconnected: Mapping[str, object] | None = None, doc: str = "") -> None:
        if not self._members:
            raise ModelError(f"The port {type(self).__name__} has no variables.{cite_call_site()}")
        self._part: Any = None
        self._name, self._doc = "", doc
        self._identity = next_identity()
        self._unconnected = None if unconnected is None else self._read_open_values(unconnected)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = self._name or name

    # Not `Self`, which jedi takes for this base class.
    def __get__(self: AnyPort, part: object, owner: type | None = None) -> AnyPort:
        if part is None:
            return self
        return self._of(part, self._name)

    @classmethod
    def _of(cls, part: object, name: str) -> Self:
        bound = object.__new__(cls)
        _set_part(bound, part)
        _set_name(bound, name)
        return bound

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnknownAttributeError(f"{self!r} has no {name!r}.{did_you_mean(name, self._members)}")

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._members or f"{name}[0]" in self._members:
            raise ModelError(
                f"{name} of {self!r} is a variable and cannot be assigned. Connect a source to "
                "the port, or give the part initial=."
            )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        owner = "" if self._part is None else f" of a {type(self._part).__name__}"
        return " ".join(filter(None, ("the", type(self).__name__, self._name))) + owner

    def _card(self) -> Card:
        rows = [describe_declaration(*member) for member in self._members.items()]
        return Card(repr(self), self._domain._look.name, [Listing(CARD_COLUMNS, rows)])

    def _describe_member(self, name: str) -> tuple[str, tuple[str, ...]]:
        return "", describe_declaration(name, self._members[name])

    def _get_holder(self) -> tuple[Any, str]:
        """Return its part and its name. A port that was made in `build` stands for itself."""
        return (self, "") if self._part is None else (self._part, self._name)

    def _read_open_values(self, shaped: Mapping[str, object]) -> dict[str, float | Expression]:
        across = list(self._type.across)
        given: dict[str, Any] = {}
        for name, value in shaped.items():
            given |= spread(name, getattr(getattr(type(self), name, None), "shape", ()), value)
        if set(given) != set(across):
            raise ModelError(
                f"unconnected= of a {type(self).__name__} needs a value for each across "
                f"variable, {across}, and got {list(given)}."
            )
        return {
            name: value if isinstance(value, Expression) else to_si(value, self._members[name].unit)
            for name, value in given.items()
        }


refuse_arithmetic(Port)


def is_loose(item: object) -> bool:
    """Return whether the item is a declaration or a port that belongs to no part yet."""
    return isinstance(item, Declaration) or (isinstance(item, Port) and item._part is None)


class Wiring:
    """The connections that one part makes.

    Ports are kept in flat lists: a million small objects would keep the garbage collector busy.
    """

    def __init__(self) -> None:
        self.holders: list[Any] = []
        """The part of each port, or the port itself if it was made in `build`."""
        self.names: list[str] = []
        self.sizes: list[int] = []
        """The number of ports that each connection joins."""
        self.places: list[Source] = []
        self.signals: list[tuple[Expression, ...]] = []
        self.dropped: list[tuple[Any, str]] = []
        """The ends that were left out, since their parts do not have them."""

    def add(self, ends: tuple[Any, ...], place: Source) -> None:
        if not isinstance(ends[0], Port):
            self.signals.append(ends)
            return
        for port in ends:
            part = port._part
            self.holders.append(port if part is None else part)
            self.names.append("" if part is None else port._name)
        self.sizes.append(len(ends))
        self.places.append(place)

    def list_holders(self) -> list[Any]:
        signals = [end._node.value[0] for ends in self.signals for end in ends]
        return [*self.holders, *signals, *(holder for holder, _ in self.dropped)]

    def rewire(self, new_end: Callable[[Any, str, Any], Any]) -> Wiring:
        """Return the connections with other ends. Ends joined through a dropped one stay joined.

        `new_end(holder, name, end)` returns an end, or a holder and a name to drop.
        """
        result, sets = Wiring(), list[list[Any]]()
        set_with: dict[tuple[int, str], list[Any]] = {}
        result.dropped = list(self.dropped)
        for connection in self._list_connections():
            sets.append(own := [])
            for end in [new_end(*each) for each in connection]:
                if not isinstance(end, tuple):
                    own.append(end)
                elif (key := (id(end[0]), end[1])) not in set_with:
                    set_with[key] = own
                    result.dropped.append(end)
                else:  # one end of the earlier connection brings the others along
                    own += set_with[key][:1]
                    set_with[key] = set_with[key] or own
        for ends, place in itertools.zip_longest(sets, self.places):  # signals have no places
            if len(ends) > 1:
                result.add(tuple(ends), place)
        return result

    def _list_connections(self) -> Iterator[list[tuple[Any, str, Any]]]:
        ends = zip(self.holders, self.names, strict=True)
        for size in self.sizes:
            own = itertools.islice(ends, size)
            yield [(part, name, Port._of(part, name) if name else part) for part, name in own]
        for signals in self.signals:
            yield [(signal._node.value[0], signal._node.value[1], signal) for signal in signals]


_set_part, _set_name = (vars(Port)[name].__set__ for name in ("_part", "_name"))
