"""What to do about a kind of part that has too few or too many equations."""

from __future__ import annotations

import difflib
import dis
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType
from typing import Any

from acausal.compiler.flat.model import Source
from acausal.core.errors import counted, listing
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import Discrete, Output
from acausal.frontends.python.language.expressions import Equation
from acausal.frontends.python.language.statements import When
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import Kind
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node


def remedy(
    hierarchy: Hierarchy, kind: Kind, items: list[Any], unwired: list[str], lacking: int
) -> Source:
    """With the place to look at. `unwired` are the ports and outputs not connected inside."""
    definition, count = _definition_of(kind.cls, "equations"), counted(abs(lacking), "equation")
    causes = [*_Causes(hierarchy, kind, items).all(unwired)] if lacking > 0 else []
    if causes:
        return Source(" ".join(cause.text for cause in causes), causes[0].file, causes[0].line)
    text = f"{'Add' if lacking > 0 else 'Remove'} {count}: {definition.text}"
    return Source(text, definition.file, definition.line)


class _Causes:
    """The slips that leave a part short of equations, though its author has written them all."""

    def __init__(self, hierarchy: Hierarchy, kind: Kind, items: list[Any]) -> None:
        self._hierarchy, self._kind = hierarchy, kind
        self._equations = [item for item in items if isinstance(item, Equation)]
        self._whens = [item for item in items if isinstance(item, When)]

    def all(self, unwired: list[str]) -> Iterator[Source]:
        cls = self._kind.cls
        lost = [each for name in ("equations", "build") for each in _lost_method(cls, name)]
        yield from lost or self._dead_ends(unwired)
        yield from self._set_by_events_alone()

    def _dead_ends(self, unwired: list[str]) -> Iterator[Source]:
        kind = self._kind
        used = self._own_names([side for e in self._equations for side in (e._left, e._right)])
        used |= {name.rpartition(".")[0] for name in used} | self._assigned().keys()
        if kind.size > 1 and (idle := [name for name in unwired if name not in used]):
            noun = "port" if idle[0] in kind.ports else "output"
            subject = f"Its {noun} {idle[0]} is" if len(idle) == 1 else f"Its {listing(idle)} are"
            place = _definition_of(kind.cls, "build")
            yield Source(
                f"{subject} connected to nothing inside. Connect "
                f"{'it' if len(idle) == 1 else 'each'} to an inner part in build, as in "
                f"`self.connect(self.{idle[0]}, ...)`.",
                place.file,
                place.line,
            )

    def _set_by_events_alone(self) -> Iterator[Source]:
        sides = [side for each in self._equations for side in (each._left, each._right)]
        rates = [node for side in sides for node in nodes.walk(side) if node.op == "der"]
        defined = [each._left for each in self._equations if each._left.op == "symbol"]
        has_equation, assigned = self._own_names(rates + defined), self._assigned()
        variables = self._kind.variables
        names = [
            name
            for name in assigned
            if name not in has_equation
            and name in self._kind.declared
            and not isinstance(variables[name], Discrete)
        ]
        if not names:
            return
        text = (
            f"Only ac.when sets {listing(names)}, and nothing gives a value between events. "
            f"Declare {listing(names)} as ac.Discrete."
        )
        for output in [name for name in names if isinstance(variables[name], Output)][:1]:
            text += (
                " To keep an output that can be connected, assign to an ac.Discrete named held, "
                f"and yield `self.{output} == self.held`."
            )
        yield Source(text, assigned[names[0]]._file, assigned[names[0]]._line)

    def _assigned(self) -> dict[str, When]:
        return {
            name: when
            for when in self._whens
            for _, assignments, _ in when._clauses()
            for each in assignments
            if each.target._node.op == "symbol"
            for name in self._own_names([each.target._node])
        }

    def _own_names(self, roots: list[Node]) -> set[str]:
        """Of the part's variables in these expressions."""
        leaves = {node for root in roots for node in nodes.walk(root) if node.op == "symbol"}
        places = [self._hierarchy.locate(*leaf.value) for leaf in leaves if not leaf.is_fixed]
        return {place[1] for place in places if place and place[0] == self._kind.instances[0]}


def _lost_method(cls: type, name: str) -> Iterator[Source]:
    """One that never runs, since it is misspelt or a subclass does not pass it on."""
    owners = [base for base in cls.__mro__ if name in vars(base) and base is not Component]
    for owner, base in itertools.pairwise(owners):
        if (code := _code_of(vars(owner)[name])) and not _passes_on(code, name):
            call = f"{'yield from ' * (name == 'equations')}super().{name}()"
            yield Source(
                f"{owner.__name__}.{name} leaves out what {base.__name__}.{name} does. Begin it "
                f"with `{call}`, unless it is meant to replace all of that.",
                code.co_filename,
                code.co_firstlineno,
            )
            return
    if not owners:
        methods = {k.lower(): code for k, v in vars(cls).items() if (code := _code_of(v))}
        for close in difflib.get_close_matches(name, methods, 1, 0.8):
            code = methods[close]
            text = f"Nothing calls {cls.__name__}.{code.co_name}. Name that method {name}."
            yield Source(text, code.co_filename, code.co_firstlineno)


def _passes_on(code: CodeType, name: str) -> bool:
    """Whether it calls a method of this name, and does not drop the equations that it gets."""
    steps = list(dis.get_instructions(code))
    for at in [k for k, step in enumerate(steps) if step.argval == name]:
        after = [k for k in range(at, len(steps) - 1) if steps[k].opname == "CALL"]
        if name == "build" or not after or steps[after[0] + 1].opname != "POP_TOP":
            return True
    return False


def _code_of(method: Any) -> CodeType | None:
    return getattr(inspect.unwrap(method), "__code__", None) if inspect.isfunction(method) else None


def _definition_of(cls: type, name: str) -> Source:
    method = getattr(cls, name)
    if method is getattr(Component, name) or not (code := _code_of(method)):
        return Source(f"{cls.__name__} has no {name}()")
    return Source(method.__qualname__, code.co_filename, code.co_firstlineno)
