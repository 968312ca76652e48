"""The event language: `when`, what it does, and the expressions that go with it."""

from __future__ import annotations

import math
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.core.errors import ModelError, modeller_frame
from acausal.core.units.quantities import to_si
from acausal.frontends.python.language.expressions import (
    Equation,
    Expression,
    Operand,
    as_array,
    as_expression,
    elementwise,
    is_symbolic,
    operation,
    spread,
)
from acausal.frontends.python.language.functions import time
from acausal.symbolic.nodes import Node


class Statement:
    """What is yielded beside the equations, or put into something that is."""

    _usage: str
    """How to write it."""

    def __init__(self) -> None:
        frame = modeller_frame()[0]
        self._file, self._line = frame.f_code.co_filename, frame.f_lineno
        made.get([]).append(self)

    def _parts(self) -> list[Statement]:
        return [self]


made: ContextVar[list[Statement]] = ContextVar("made")
"""While equations are traced: all statements, so that one that is not yielded is noticed."""


@dataclass(frozen=True, eq=False)
class Assignment:
    target: Expression
    value: Expression
    whole: frozenset[Node]
    """All entries of the target, if that is a vector."""


class Action(Statement):
    """What `ac.assign` and `ac.terminate` return. Give it to `ac.when`."""

    def __init__(self, assignments: list[Assignment], message: str | None) -> None:
        super().__init__()
        self._assignments, self._message = assignments, message
        name = "assign" if message is None else "terminate"
        self._usage = f"yield ac.when(condition, ac.{name}(...))"


class When(Statement):
    """What `ac.when` returns. Yield it beside the equations."""

    _usage = "yield ac.when(...)"

    def __init__(self, conditions: list[Expression], actions: list[Action]) -> None:
        super().__init__()
        self._conditions, self._actions = conditions, actions

    def _parts(self) -> list[Statement]:
        return [self, *self._actions]

    def _clauses(self) -> list[tuple[Expression, list[Assignment], list[str]]]:
        """Each condition with its assignments and its reasons to stop."""
        assignments = [each for action in self._actions for each in action._assignments]
        messages = [action._message for action in self._actions if action._message is not None]
        count = len(self._conditions)
        return [(each, assignments[k::count], messages) for k, each in enumerate(self._conditions)]


def when(condition: Any, *actions: Any) -> When:
    """Do the actions, `ac.assign` and `ac.terminate`, at each instant at which the condition turns
    true. With none the instant is only recorded in `result.events`.

    A vector of conditions takes vectors as targets, and acts on each entry by itself.
    """
    if isinstance(condition, Statement) or not is_symbolic(condition):
        raise ModelError(
            f"ac.when takes a condition on variables or time, such as `self.h < 0` or "
            f"ac.sample(0.1), and then the actions; it was given {condition!r}."
        )
    conditions = [as_expression(each) for each in np.asarray(as_array(condition)).flat]
    listed = [each for given in actions for each in (given if _is_listing(given) else [given])]
    for action in listed:
        if not isinstance(action, Action):
            hint = "ac.assign(x, value), not x == value" if isinstance(action, Equation) else ""
            raise ModelError(
                f"ac.when takes {hint or f'ac.assign and ac.terminate, not {action!r}'}."
            )
        if len(conditions) > 1 and len(action._assignments) not in (0, len(conditions)):
            raise ModelError(
                f"ac.when has {len(conditions)} conditions, so each target needs as many entries. "
                "For one event on any of them, join the conditions with |."
            )
    return When(conditions, listed)


def _is_listing(value: object) -> bool:
    return isinstance(value, list | tuple) or hasattr(type(value), "__next__")


def assign(target: Any, value: Any) -> Action:
    """Within `ac.when`: give a discrete variable or a state a new value.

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
    try:
        values = [each for _, each in spread("", targets.shape, value)]
    except ModelError as error:
        raise ModelError(f"The target of ac.assign: {str(error).rstrip('.')}.") from None
    whole = frozenset(each._node for each in targets.flat)
    pairs = zip(targets.flat, map(as_expression, values), strict=True)
    return Action([Assignment(entry, each, whole) for entry, each in pairs], None)


def terminate(message: str = "") -> Action:
    """Within `ac.when`: end the run normally, with the message in `result.terminated`."""
    return Action([], str(message) or "terminated")


def pre(expression: Any) -> Any:
    """The value just before the event."""
    return _unless_fixed("pre", expression)


def no_event(expression: Any) -> Any:
    """The expression, with its conditions taken as they come rather than located."""
    return _unless_fixed("no_event", expression)


def delay(expression: Any, seconds: Operand | str) -> Any:
    """The value that the expression had this long ago; before the start, its first value."""
    duration = _duration(seconds, "The time of ac.delay")
    if not duration._node.is_fixed:
        raise ModelError(f"The time of ac.delay is a number or a parameter, not `{duration!r}`.")
    if duration._node.op == "constant" and not duration._node.value >= 0:
        raise ModelError(f"ac.delay cannot look ahead: its time is {seconds!r}.")
    return _unless_fixed("delay", expression, duration)


def sample(period: Operand | str, offset: Operand | str = 0.0) -> Expression:
    """A condition that holds at the instants `offset + k * period`, for k = 0, 1, 2 and so on."""
    times = _duration(period, "The period of ac.sample"), _duration(offset, "Its offset")
    if times[0]._node.op == "constant" and not 0 < times[0]._node.value < math.inf:
        raise ModelError(f"The period of ac.sample must be above 0, not {period!r}.")
    return operation("sample", time, *times)


def started() -> Expression:
    """A condition for `ac.when` that turns true once in each run, as its first event.

    It is false while the start values are found, and in a steady state. A run that goes on from a
    result has this event too.
    """
    return operation("started", time)


def _duration(value: object, what: str) -> Expression:
    try:
        return value if isinstance(value, Expression) else as_expression(to_si(value, "s"))
    except ModelError as error:
        raise ModelError(f"{what}: {error}.") from None


def _unless_fixed(op: str, given: Any, *others: Expression) -> Any:
    def wrapped(entry: Any) -> Any:
        is_fixed = not isinstance(entry, Expression) or entry._node.is_fixed
        return entry if is_fixed else operation(op, entry, *others)

    return elementwise(wrapped, given) if is_symbolic(given) else given
