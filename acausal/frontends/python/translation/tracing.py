"""Runs `equations()` once for each class, and again for instances that get other answers.

The equations may ask about the model around them, with `ac.outer` and `ac.leads`.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError, listing
from acausal.frontends.python.language.callsite import read_source
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.language.expressions import CARET, Equation, Expression
from acausal.frontends.python.language.statements import (
    Action,
    Leads,
    Link,
    Statement,
    Tracer,
    When,
    active_tracer,
)
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import PartClass
from acausal.ir.names import Names
from acausal.ir.topology import End, Topology

Trace = list[Equation | Statement]
_Question = Leads | type
"""Here a `Leads` holds the name of its port, which is the same for all instances."""


class Traces:
    """The traces of all classes.

    Each class is first traced with the answers for its first instance, and with no port leading.
    Only then are the links known, which decide the leaders.
    """

    def __init__(self, hierarchy: Hierarchy, names: Names, topology: Topology) -> None:
        self._hierarchy, self._names = hierarchy, names
        self._leaders: set[End] = set()
        self._asked: dict[PartClass, dict[_Question, Any]] = {}
        self._find_outer = functools.cache(self._search_outer)
        self._list_instances = functools.cache(self._search_instances)
        self._first = {cls: self._trace(cls, None) for cls in hierarchy.classes.values()}
        self._leaders = self._choose_leaders(topology)

    def split(self, cls: PartClass) -> Iterator[tuple[Trace, Indices]]:
        """Yield each trace of a class, with the instances that it holds for."""
        asked = self._asked[cls]
        if not asked:
            yield self._first[cls], indices(cls.instances)
            return
        alike: dict[tuple[Any, ...], list[int]] = {}
        for part in cls.instances:
            alike.setdefault(tuple(self._answer(part, each) for each in asked), []).append(part)
        for answers, parts in alike.items():
            given = dict(zip(asked, answers, strict=True))
            yield self._first[cls] if given == asked else self._trace(cls, given), indices(parts)

    def _trace(self, cls: PartClass, given: dict[_Question, Any] | None) -> Trace:
        hierarchy, writer = self._hierarchy, cls.instances[0]
        asked = self._asked.setdefault(cls, {})

        def answer(question: _Question) -> Any:
            if isinstance(question, Leads):
                end = hierarchy.locate(*question.port._get_holder())
                question = question._replace(port=end and end[1])
            if given is None:
                asked[question] = self._answer(writer, question)
            elif question not in given:
                name = "leads" if isinstance(question, Leads) else "outer"
                raise ModelError(f"whether it asks ac.{name} must not depend on another answer.")
            found = (given or asked)[question]
            is_part = not isinstance(question, Leads) and found is not None
            return hierarchy.get_part(found) if is_part else found

        return _run_equations(cls.prototype, Tracer(answer, []), self._names.describe_part(writer))

    def _answer(self, part: int, question: _Question) -> Any:
        if isinstance(question, Leads):
            return (part, question.port) in self._leaders
        return self._find_outer(self._hierarchy.parents[part - self._hierarchy.first], question)

    def _choose_leaders(self, topology: Topology) -> set[End]:
        """Return the best of the asking ports at each connection that no link reaches."""
        hierarchy = self._hierarchy
        asking = sorted(
            (-question.rank, part, question.port)
            for cls, asked in self._asked.items()
            for question in asked
            if isinstance(question, Leads) and question.port in cls.ports
            if cls.ports[question.port]._is_overconstrained
            for part in cls.instances
        )
        if not asking:
            return set()
        ends = zip(topology.end_part.tolist(), topology.list_end_ports(), strict=True)
        paths = [(part, port.name) for part, port in ends]
        net_of: dict[End, object] = dict(zip(paths, topology.label_nets().tolist(), strict=True))
        linked = [
            (part, found[1])
            for cls, trace in self._first.items()
            for port in [port for item in trace if isinstance(item, Link) for port in item.ports]
            if (found := hierarchy.locate(*port._get_holder()))
            for part in cls.instances
        ]
        taken, leaders = {net_of.get(end, end) for end in linked}, set()
        for end in [(part, name) for _, part, name in asking]:
            if (net := net_of.get(end, end)) not in taken:
                taken.add(net)
                leaders.add(end)
        return leaders

    def _search_instances(self, cls: type) -> list[int]:
        parts = enumerate(self._hierarchy.parts, self._hierarchy.first)
        return [number for number, part in parts if isinstance(part, cls)]

    def _search_outer(self, owner: int, cls: type) -> int | None:
        """Return the part of this class that the owner holds, or else ask the owner's parent."""
        parents, first = self._hierarchy.parents, self._hierarchy.first
        is_above_all = owner < first
        if is_above_all and _may_hold(self._hierarchy.earlier, cls):
            raise ModelError(
                f"ac.outer cannot reach a {cls.__name__} of the model from a block that is given "
                "to a run. Assign the block to the input in the system itself."
            )
        found = [
            k for k in self._list_instances(cls) if is_above_all or parents[k - first] == owner
        ]
        if len(found) > 1:
            raise ModelError(
                f"{listing([self._names.paths[k] for k in found])} are each a {cls.__name__}, so "
                "it is not clear which one counts. Keep one."
            )
        if found or is_above_all:
            return found[0] if found else None
        return self._find_outer(parents[owner - first], cls)


def _may_hold(names: Names, cls: type[ComponentBase]) -> bool:
    """Return whether a translated model has a part of this class. It knows only their names."""
    is_named = any(each.class_name == cls.__name__ for each in names.declarations)
    return is_named or any(_may_hold(names, subclass) for subclass in cls.__subclasses__())


def _run_equations(part: ComponentBase, tracer: Tracer, title: str) -> Trace:
    token, was_open, part._is_open = active_tracer.set(tracer), part._is_open, True
    try:
        produced: Any = part.equations()
        if produced is None:
            raise ModelError("it yields nothing; write `yield left == right`.")
        trace = _flatten([produced])
        used = {id(item) for item in trace if not isinstance(item, Action)}
        used |= {id(action) for item in trace if isinstance(item, When) for action in item.actions}
        if lost := [each for each in tracer.statements if id(each) not in used]:
            raise ModelError(f"write `{lost[-1].usage}`.\n  at {lost[-1].source}")
    except ModelError as error:
        raise type(error)(f"In the equations of {title}: {error}{_cite_line(error)}") from error
    except TypeError as error:
        if "for ^:" not in str(error):  # between plain numbers, no operator of ours is asked
            raise
        raise ModelError(f"In the equations of {title}: {CARET}{_cite_line(error)}") from error
    finally:
        active_tracer.reset(token)
        part._is_open = was_open
    return trace


def _flatten(items: Iterable[Any]) -> Trace:
    trace: Trace = []
    for item in items:
        if isinstance(item, Equation | Statement):
            trace.append(item)
        elif isinstance(item, Iterable) and not isinstance(item, str):
            trace += _flatten(item)
        else:
            frame = getattr(items, "gi_frame", None)  # a generator waits at the faulty `yield`
            source = frame and read_source(frame.f_code.co_filename, frame.f_lineno)
            raise ModelError(_explain_non_equation(item) + (f"\n  at {source}" if source else ""))
    return trace


def _explain_non_equation(item: object) -> str:
    if isinstance(item, bool | np.bool_):
        return (
            f"it yields the Python value {item}, since neither side of that comparison holds a "
            "variable, or one side is a whole port, a part, a class or text. Name a variable, as "
            "in self.port.v. Use ac.where for a choice within an equation, or an ac.Option."
        )
    hint = " Write `left == right`." if isinstance(item, Expression) else ""
    return f"it yields `{item!r}`, which is no equation.{hint}"


def _cite_line(error: Exception) -> str:
    """Return the innermost line of an `equations` method that the error has passed through."""
    line, traceback = "", error.__traceback__
    while traceback is not None and "\n  at " not in str(error):
        code = traceback.tb_frame.f_code
        if code.co_name == "equations":
            line = f"\n  at {read_source(code.co_filename, traceback.tb_lineno)}"
        traceback = traceback.tb_next
    return line
