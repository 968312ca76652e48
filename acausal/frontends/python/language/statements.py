"""What `equations()` may yield beside equations: events, assertions, energy, drawings and links."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

from acausal.core.errors import ModelError, did_you_mean, prefix_errors
from acausal.frontends.python.language.callsite import find_call_site
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.language.expressions import (
    Equation,
    Expression,
    as_array,
    as_expression,
    is_symbolic,
    list_expressions,
    spread,
)
from acausal.frontends.python.language.ports import Port
from acausal.ir.model_ir import DRAWING_STYLES, EnergyRole
from acausal.symbolic.nodes import Node, walk

Part = TypeVar("Part", bound=ComponentBase)


class Leads(NamedTuple):
    """The question of `ac.leads`. That of `ac.outer` is the class that it looks for."""

    port: Any
    rank: int


class Tracer(NamedTuple):
    """Watches `equations()` of one part, and answers its questions about the model around it."""

    answer: Callable[[Leads | type], Any]
    statements: list[Statement]
    """All that were made, so that one which is not yielded is noticed."""


active_tracer: ContextVar[Tracer | None] = ContextVar("active_tracer", default=None)


class Statement:
    """The base of all statements. `usage` shows how to write one, for a message."""

    def __init__(self, usage: str) -> None:
        self.usage, self.source = usage, find_call_site()
        if tracer := active_tracer.get():
            tracer.statements.append(self)


class Update(NamedTuple):
    """The assignment to one scalar."""

    target: Expression
    value: Expression
    whole: frozenset[Node]
    """All entries of the target, if that is a vector."""


class Action(Statement):
    """The result of `ac.assign` or `ac.terminate`. Give it to `ac.when`."""

    def __init__(self, function: str, updates: list[Update], message: str | None) -> None:
        super().__init__(f"yield ac.when(condition, ac.{function}(...))")
        self.updates, self.message = updates, message


class When(Statement):
    """The result of `ac.when`. Yield it beside the equations."""

    def __init__(self, conditions: list[Expression], actions: list[Action]) -> None:
        super().__init__("yield ac.when(...)")
        self.actions = actions
        self.messages = tuple(each.message for each in actions if each.message is not None)
        updates, count = [each for action in actions for each in action.updates], len(conditions)
        self.clauses = [(each, updates[k::count]) for k, each in enumerate(conditions)]
        """Each condition with the entries that it sets."""


class Require(Statement):
    """The result of `ac.require`. Yield it beside the equations."""

    def __init__(self, conditions: list[Expression], message: str, is_fatal: bool) -> None:
        super().__init__("yield ac.require(...)")
        self.conditions, self.message, self.is_fatal = conditions, message, is_fatal


class Energy(Statement):
    """The result of `ac.stores`, `ac.dissipates` or `ac.supplies`. Yield it."""

    def __init__(self, function: str, role: EnergyRole, value: Any) -> None:
        super().__init__(f"yield ac.{function}(...)")
        self.role, self.values = role, None if value is None else list_expressions(value)
        for node in walk(*(each._node for each in self.values or ())):
            is_nested = node.op == "der" and node.args[0].op != "symbol"
            if is_nested or node.op in ("pre", "delay", "sample", "started"):
                raise ModelError(
                    f"ac.{function} takes variables and their first derivatives. Declare a "
                    f"variable for `{Expression(node)!r}`."
                )


class Draws(Statement):
    """The result of `ac.draws`. Yield it beside the equations."""

    def __init__(self, style: str, points: list[list[Expression]]) -> None:
        super().__init__("yield ac.draws(...)")
        self.style, self.points = style, points


class Link(Statement):
    """The result of `ac.link` or `ac.anchor`. Yield it beside the equations."""

    def __init__(self, function: str, *ports: Port) -> None:
        super().__init__(f"yield ac.{function}(...)")
        self.ports = ports
        if not all(isinstance(port, Port) and port._is_overconstrained for port in ports):
            raise ModelError(f"ac.{function} takes ports whose class has a method `residual`.")


def when(condition: Any, *actions: Any) -> When:
    """Carry out the actions at each instant at which the condition becomes true.

    The actions are `ac.assign` and `ac.terminate`. With none, the instant is only recorded in
    `result.events`. A vector of conditions takes vectors as targets, and acts on each entry alone.
    """
    if isinstance(condition, Statement) or not is_symbolic(condition):
        raise ModelError(
            f"ac.when takes a condition on variables or time, such as `self.h < 0` or "
            f"ac.sample(0.1), and then the actions; it was given {condition!r}."
        )
    conditions, listed = list_expressions(condition), list[Any]()
    for given in actions:
        is_many = isinstance(given, list | tuple) or hasattr(type(given), "__next__")
        listed += given if is_many else [given]
    for action in listed:
        if isinstance(action, Equation):
            raise ModelError("ac.when takes ac.assign(x, value), not x == value.")
        if not isinstance(action, Action):
            raise ModelError(f"ac.when takes ac.assign and ac.terminate, not {action!r}.")
        if len(conditions) > 1 and len(action.updates) not in (0, len(conditions)):
            raise ModelError(
                f"ac.when has {len(conditions)} conditions, so each target needs as many entries. "
                "For one event on any of them, join the conditions with |."
            )
    return When(conditions, listed)


def assign(target: Any, value: Any) -> Action:
    """Give a discrete variable or a state a new value, as an action of `ac.when`.

    In `value` the target itself, and `ac.pre` of anything, mean the value before the event. Other
    variables have the values that they are given at the same instant.
    """
    targets: Any = np.asarray(as_array(target))
    for each in targets.flat:
        node = each._node if isinstance(each, Expression) else None
        if node is None or node.op not in ("symbol", "der"):
            raise ModelError(f"ac.assign sets one variable, and `{each!r}` is none.")
        if node.is_fixed:
            raise ModelError(
                f"ac.assign cannot set the parameter {each!r}. Declare it as an ac.Discrete."
            )
    with prefix_errors("The target of ac.assign: "):
        values = [each for _, each in spread("", targets.shape, value)]
    whole = frozenset(each._node for each in targets.flat)
    pairs = zip(targets.flat, map(as_expression, values), strict=True)
    return Action("assign", [Update(entry, each, whole) for entry, each in pairs], None)


def terminate(message: str = "") -> Action:
    """End the run normally, as an action of `ac.when`. `result.terminated` holds the message."""
    return Action("terminate", [], str(message) or "terminated")


def require(condition: Any, message: str = "", *, level: str = "error") -> Require:
    """Demand that a condition, or every entry of a vector of them, holds throughout a run.

    Where it fails the run stops with the message. With `level="warning"` the run goes on, and
    `result.violations` records it.
    """
    if level not in ("error", "warning"):
        raise ModelError(f"level= of ac.require is 'error' or 'warning', not {level!r}.")
    return Require(list_expressions(condition), str(message), level == "error")


def stores(energy: Any = None, *, rate: Any = None) -> Energy:
    """Declare the energy that a part holds, in J. If that has no formula, give its `rate` in W.

    A part without any store or loss, such as an ideal gear, says `ac.stores(0)`.
    """
    if (energy is None) == (rate is None):
        raise ModelError("ac.stores takes either an energy or rate=.")
    return Energy("stores", "stored", energy) if rate is None else Energy("stores", "storing", rate)


def dissipates(power: Any) -> Energy:
    """Declare the power that a part turns into heat. By default its heat ports show that."""
    return Energy("dissipates", "dissipated", as_array(power))


def supplies(power: Any = None) -> Energy:
    """Declare the power that a part brings in from outside. By default it is all that it needs."""
    return Energy("supplies", "supplied", power)


def draws(style: str, *points: Any) -> Draws:
    """Declare how a part looks in `result.animate()`. The points are in the world's axes.

    The styles "rod", "line" and "spring" run through the points. The styles "joint", "mass" and
    "ground" mark each point.
    """
    if style not in DRAWING_STYLES:
        raise ModelError(f"ac.draws has no style {style!r}.{did_you_mean(style, DRAWING_STYLES)}")
    if {as_array(point).shape for point in points} not in ({(2,)}, {(3,)}):
        raise ModelError("ac.draws takes points that all have two coordinates, or all three.")
    listed = list(map(list_expressions, points))
    operations = {node.op for node in walk(*(x._node for point in listed for x in point))}
    if operations & {"der", "pre", "delay", "sample", "started", "no_event"}:
        raise ModelError("ac.draws takes plain functions of variables and parameters.")
    return Draws(style, listed)


def link(a: Port, b: Port) -> Link:
    """Declare that the part's equations give all across variables of one port from the other's."""
    return Link("link", a, b)


def anchor(port: Port) -> Link:
    """Declare that the part's equations fix all across variables of the port."""
    return Link("anchor", port)


def leads(port: Port, *, rank: int = 0) -> bool:
    """Return whether this port must fix the variables that nothing else fixes at its connection.

    That is so for one port of each connection that no link or anchor reaches: of those that ask,
    the first of the highest rank. A massless knot gets its orientation in this way.
    """
    return bool(_ask("leads", Leads(port, rank)))


def outer(kind: type[Part]) -> Part | None:
    """Return the part of this class in the nearest subsystem around this one, or the only one.

    A block that a run gets through `inputs=` cannot reach the parts of the model, and is refused.
    """
    found: Part | None = _ask("outer", kind)
    return found


def _ask(function: str, question: Leads | type) -> Any:
    if (tracer := active_tracer.get()) is None:
        raise ModelError(f"ac.{function} can be used only within equations().")
    return tracer.answer(question)
