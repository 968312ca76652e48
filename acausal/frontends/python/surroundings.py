"""What a part's equations may ask about the model around it, and tell it about their ports."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, TypeVar

from acausal.core.errors import ModelError
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.ports import Port
from acausal.frontends.python.language.statements import Statement

Part = TypeVar("Part", bound=Component)

Question = tuple[Any, ...]
"""The name of the function that asks, and its arguments."""

answers: ContextVar[Any] = ContextVar("answers")
"""While equations are traced: a function from a question to its answer."""


class Link(Statement):
    """What `ac.link` and `ac.anchor` return. Yield it beside the equations."""

    def __init__(self, function: str, ports: tuple[Port, ...]) -> None:
        super().__init__()
        self._usage, self._ports = f"yield ac.{function}(...)", ports
        self._is_anchor = function == "anchor"
        if not all(isinstance(port, Port) and port._is_overdetermined for port in ports):
            raise ModelError(f"ac.{function} takes ports whose class has a method `residual`.")


def link(a: Port, b: Port) -> Link:
    """Says that the part's equations give all across variables of one port from the other's."""
    return Link("link", (a, b))


def anchor(port: Port) -> Link:
    """Says that the part's equations fix all across variables of the port."""
    return Link("anchor", (port,))


def leads(port: Port, *, rank: int = 0) -> bool:
    """Whether this port must settle what nothing else does where it is connected.

    That is so for one port of each connection that no link or anchor reaches: of those that ask,
    the first of the highest rank. A massless knot gets its orientation in this way.
    """
    return bool(_ask("leads", port, rank))


def outer(kind: type[Part]) -> Part | None:
    """The part of this class in the nearest subsystem around this one, or else the only one."""
    found: Part | None = _ask("outer", kind)
    return found


def _ask(*question: Any) -> Any:
    if (answer := answers.get(None)) is None:
        raise ModelError(f"ac.{question[0]} can be used only within equations().")
    return answer(question)
