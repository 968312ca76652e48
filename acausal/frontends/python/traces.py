"""Runs `equations()` for each kind of part, and again for instances with other surroundings."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from acausal.compiler.flat.mechanism import Mechanism
from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError, listing
from acausal.frontends.python import surroundings
from acausal.frontends.python.assembly import Assembly
from acausal.frontends.python.component import Component
from acausal.frontends.python.connections import Connections
from acausal.frontends.python.forest import Forest, Place
from acausal.frontends.python.surroundings import Link, Question
from acausal.frontends.python.translation.part_classes import Kind

Trace = Callable[[Component, str], list[Any]]


class Traces:
    def __init__(self, assembly: Assembly, connections: Connections, trace: Trace) -> None:
        self._assembly, self._hierarchy, self._trace = assembly, assembly.hierarchy, trace
        self._leaders: set[Place] = set()
        self._questions: dict[Kind, dict[Question, Any]] = {}
        self._outer = functools.cache(self._find_outer)
        self._of_class = functools.cache(self._find_of_class)
        self._first = {kind: self._traced(kind, {}) for kind in self._hierarchy.kinds.values()}
        links = {
            kind: [item for item in items if isinstance(item, Link)]
            for kind, items in self._first.items()
        }
        forest = Forest(assembly, connections, {kind: own for kind, own in links.items() if own})
        self._choose_leaders(forest)
        self.mechanism: Mechanism = forest.cut()

    def of(self, kind: Kind) -> Iterator[tuple[list[Any], Indices]]:
        """What the equations yield, with the positions of the instances for which they do."""
        asked = self._questions[kind]
        alike: dict[tuple[Any, ...], list[int]] = {}
        for k, part in enumerate(kind.instances if asked else ()):
            alike.setdefault(tuple(self._answer(part, each) for each in asked), []).append(k)
        first = tuple(asked.values())
        for answers, members in (alike or {first: list(range(len(kind.instances)))}).items():
            given = dict(zip(asked, answers, strict=False))
            yield (
                self._first[kind] if answers == first else self._traced(kind, given),
                indices(members),
            )

    def _traced(self, kind: Kind, given: dict[Question, Any]) -> list[Any]:
        writer, hierarchy = kind.instances[0], self._hierarchy
        is_first, asked = kind not in self._questions, self._questions.setdefault(kind, {})

        def answer(question: Question) -> Any:
            name, subject, *rest = question
            if name == "leads":
                place = hierarchy.locate(
                    subject._part or subject, subject._name * bool(subject._part)
                )
                question = name, place and place[1], *rest
            if is_first:
                given[question] = asked[question] = self._answer(writer, question)
            elif question not in given:
                raise ModelError(f"whether it asks ac.{name} must not depend on another answer.")
            found = given[question]
            return hierarchy.parts[found] if name == "outer" and found is not None else found

        token = surroundings.answers.set(answer)
        try:
            title = self._assembly.names.describe_part(writer)
            return self._trace(hierarchy.parts[writer - hierarchy.first], title)
        finally:
            surroundings.answers.reset(token)

    def _answer(self, part: int, question: Question) -> Any:
        if question[0] == "leads":
            return (part, question[1]) in self._leaders
        return self._outer(self._hierarchy.parents[part - self._hierarchy.first], question[1])

    def _choose_leaders(self, forest: Forest) -> None:
        asking = [
            (-question[2], part, question[1])
            for kind, asked in self._questions.items()
            for question in asked
            for part in kind.instances * (question[0] == "leads")
        ]
        best = {
            forest.is_lone((part, name)): (part, name) for _, part, name in sorted(asking)[::-1]
        }
        self._leaders = {place for node, place in best.items() if node is not None}

    def _find_of_class(self, cls: type) -> list[int]:
        return [k for k, part in enumerate(self._hierarchy.parts) if isinstance(part, cls)]

    def _find_outer(self, owner: int, cls: type) -> int | None:
        """Its position among the parts of the hierarchy."""
        hierarchy, everywhere = self._hierarchy, self._of_class(cls)
        is_above_all = owner < hierarchy.first
        found = [k for k in everywhere if is_above_all or hierarchy.parents[k] == owner]
        if len(found) > 1:
            raise ModelError(
                f"{listing([hierarchy.paths[k] for k in found])} are each a {cls.__name__}, so it "
                "is not clear which one counts. Keep one."
            )
        if found or is_above_all:
            return found[0] if found else None
        return self._outer(hierarchy.parents[owner - hierarchy.first], cls)
