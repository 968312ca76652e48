"""Counts the equations of a class against its unknowns, and finds the slip behind a difference."""

import difflib
import inspect
import itertools
import linecache
from collections.abc import Container, Iterator
from types import CodeType
from typing import Any

from acausal.core.errors import counted, listing
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.translation.part_classes import PartClass
from acausal.ir.model_ir import Class, Imbalance
from acausal.ir.source import Source
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node


def find_imbalance(written: PartClass, cls: Class, passed_on: Container[str]) -> Imbalance | None:
    """Return the finding if the class lacks equations or has too many, or else None.

    It needs one for each variable, each output and each flow of a port. `passed_on` are the ports
    and outputs that it connects to inner parts, which have these equations.
    """
    unknowns = [each for each in cls.declarations.variables if each.name not in passed_on]
    ports = [each for each in cls.connectors if each.name not in passed_on]
    needed = sum(each.role in ("variable", "output") for each in unknowns)
    needed += sum(len(port.type.through) for port in ports)
    # A link gives all across variables of a port, which has more of them than flows.
    types = {each.name: each.type for each in cls.connectors}
    surplus = sum(len(types[link[0]].across) - len(types[link[0]].through) for link in cls.links)
    count = sum(not each.is_discrete for each in cls.equations) - surplus
    if count == needed:
        return None
    python_class, causes = type(written.prototype), list[Source]()
    if count < needed:
        unwired = [each.name for each in ports] + [e.name for e in unknowns if e.role == "output"]
        causes += _find_lost_method(python_class, "equations")
        causes += _find_lost_method(python_class, "build")
        if not causes:
            causes += _find_dead_ends(written, cls, unwired)
        causes += _find_missing_discretes(cls)
    if causes:
        remedy = causes[0]._replace(text=" ".join(cause.text for cause in causes))
    else:
        method = _find_definition(python_class, "equations")
        verb = "Add" if count < needed else "Remove"
        change = f"{verb} {counted(abs(needed - count), 'equation')}"
        remedy = method._replace(text=f"{change}: {method.text}")
    return Imbalance(cls.instances, count, needed, remedy)


def _find_dead_ends(written: PartClass, cls: Class, unwired: list[str]) -> Iterator[Source]:
    """Find the ports and outputs of a subsystem that lead to nothing inside it."""
    used = _list_own_variables([side for each in cls.equations for side in (each.left, each.right)])
    used |= {name.rpartition(".")[0] for name in used} | _find_assigned(cls).keys()
    if written.size > 1 and (idle := [name for name in unwired if name not in used]):
        noun = "port" if idle[0] in written.ports else "output"
        subject = f"Its {noun} {idle[0]} is" if len(idle) == 1 else f"Its {listing(idle)} are"
        yield _find_definition(type(written.prototype), "build")._replace(
            text=f"{subject} connected to nothing inside. Connect "
            f"{'it' if len(idle) == 1 else 'each'} to an inner part in build, as in "
            f"`self.connect(self.{idle[0]}, ...)`."
        )


def _find_missing_discretes(cls: Class) -> Iterator[Source]:
    """Find the variables that only `ac.when` sets, though they are not declared as discrete."""
    sides = [side for each in cls.equations for side in (each.left, each.right)]
    derivatives = [node for node in nodes.walk(*sides) if node.op == "der"]
    defined = [each.left for each in cls.equations if each.left.op == "reference"]
    has_equation, assigned = _list_own_variables(derivatives + defined), _find_assigned(cls)
    roles = {each.name: each.role for each in cls.declarations.variables}
    names = [
        name
        for name in assigned
        if name not in has_equation and roles[name] in ("variable", "input", "output")
    ]
    if not names:
        return
    text = (
        f"Only ac.when sets {listing(names)}, and nothing gives a value between events. "
        f"Declare {listing(names)} as ac.Discrete."
    )
    if outputs := [name for name in names if roles[name] == "output"]:
        text += (
            " To keep an output that can be connected, assign to an ac.Discrete named held, "
            f"and yield `self.{outputs[0]} == self.held`."
        )
    yield assigned[names[0]]._replace(text=text)


def _find_assigned(cls: Class) -> dict[str, Source]:
    """Return the class's own variables that a when clause sets, each with that clause's line."""
    return {
        name: when.source
        for when in cls.when_clauses
        for target, _ in when.assignments
        if target.op == "reference"
        for name in _list_own_variables([target])
    }


def _list_own_variables(roots: list[Node]) -> set[str]:
    found = [n.value for n in nodes.walk(*roots) if n.op == "reference" and not n.is_fixed]
    return {each.name for each in found if each.is_relative and each.part == 0}


def _find_lost_method(cls: type, name: str) -> Iterator[Source]:
    """Find a method that never runs, since it is misspelt or a subclass does not call it."""
    owners = [base for base in cls.__mro__ if name in vars(base) and base is not ComponentBase]
    for owner, base in itertools.pairwise(owners):
        if (code := _get_code(vars(owner)[name])) and not _calls_base(code, name):
            call = "yield from super().equations()" if name == "equations" else "super().build()"
            yield Source(
                f"{owner.__name__}.{name} leaves out what {base.__name__}.{name} does. Begin it "
                f"with `{call}`, unless it is meant to replace all of that.",
                code.co_filename,
                code.co_firstlineno,
            )
            return
    if not owners:
        methods = {k.lower(): code for k, v in vars(cls).items() if (code := _get_code(v))}
        for close in difflib.get_close_matches(name, methods, 1, 0.8):
            code = methods[close]
            text = f"Nothing calls {cls.__name__}.{code.co_name}. Name that method {name}."
            yield Source(text, code.co_filename, code.co_firstlineno)


def _calls_base(code: CodeType, name: str) -> bool:
    """Return whether a method calls one of this name, and does not drop its equations."""
    lines = {linecache.getline(code.co_filename, k).strip() for _, _, k in code.co_lines() if k}
    is_dropped = name == "equations" and any(s.startswith("super().equations()") for s in lines)
    return name in code.co_names and not is_dropped


def _get_code(method: Any) -> CodeType | None:
    return getattr(inspect.unwrap(method), "__code__", None) if inspect.isfunction(method) else None


def _find_definition(cls: type, name: str) -> Source:
    method = getattr(cls, name)
    if method is getattr(ComponentBase, name) or not (code := _get_code(method)):
        return Source(f"{cls.__name__} has no {name}()")
    return Source(method.__qualname__, code.co_filename, code.co_firstlineno)
