"""The boxes and wires of a diagram, before they have a place on the page."""

from dataclasses import dataclass, field
from typing import NamedTuple

DomainStyle = tuple[str, str | None]
"""The name of a physical domain, and its colour if it has chosen one."""
Terminal = tuple[int, str]
"""The index of a box, and the name of a port or variable in it."""


@dataclass
class Box:
    """A part, a folded subsystem, or a stack of `count` similar parts."""

    name: str
    caption: str
    domain: DomainStyle | None
    count: int = 1
    is_folded: bool = False
    parent: str = ""
    """The path of the expanded subsystem that holds the box."""
    ports: dict[str, DomainStyle] = field(default_factory=dict)
    open_ports: list[str] = field(default_factory=list)


class Wire(NamedTuple):
    """A net, or a bundle of similar nets. A signal runs from its first terminal to the others."""

    domain: DomainStyle
    terminals: tuple[Terminal, ...]
    is_signal: bool = False
    is_bundle: bool = False


class Diagram(NamedTuple):
    title: str
    boxes: list[Box]
    wires: list[Wire]
