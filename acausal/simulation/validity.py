"""Holds a run to what `ac.require` demands."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acausal.arrays import Floats, Mask, ints, joined
from acausal.errors import ModelError, listing, warn
from acausal.flat.model import FlatModel, Requirement
from acausal.simulation.program import Program
from acausal.solver.problem import Problem
from acausal.solver.watch import Watch

_MOST_RECORDED = 10  # parts for each requirement; each one interrupts the native loop


@dataclass(frozen=True)
class Violation:
    """When a part first failed a requirement. `source` is the path of the part."""

    time: float
    source: str
    message: str


def check_parameters(flat: FlatModel, parameters: Floats, start: float | None) -> list[Violation]:
    """The requirements that depend on parameters alone. Without a `start`, only the fatal ones."""
    violations = []
    for requirement in [each for each in flat.requirements if each.is_fixed]:
        margins = parameters[requirement.margins]
        failing = requirement.parts[~(margins > 0 if requirement.is_strict else margins >= 0)]
        if len(failing) == 0:
            continue
        text = f"{requirement.describe(flat.names, failing[0])}\n  at {requirement.source}"
        if requirement.is_fatal:
            raise ModelError(text)
        if start is not None:
            warn(text)
            paths = [flat.names.paths[part] for part in failing[:_MOST_RECORDED]]
            violations += [Violation(start, path, requirement.message) for path in paths]
    return violations


class Validity:
    """The requirements on variables, for one pass."""

    def __init__(self, program: Program, problem: Problem, p: Floats) -> None:
        self._names = program.flat.names
        self._requirements = [each for each in program.flat.requirements if not each.is_fixed]
        self._found: dict[int, list[Violation]] = {}
        self._warned: set[int] = set()
        system, sizes = program.system, [len(each.parts) for each in self._requirements]
        self._which = np.repeat(np.arange(len(sizes)), sizes)
        self._parts = joined([each.parts for each in self._requirements])
        slots = system.slots.first[joined([each.margins for each in self._requirements])]
        aliases = system.elimination.aliases
        self.watch = watch = Watch()
        watch.count, watch.places = len(slots), ints(system.elimination.place_of(slots))
        watch.scales, watch.offsets = p[aliases.scale[slots]], p[aliases.offset[slots]]
        # What only touches its limit may seem to pass it by the error of a step.
        noise = abs(watch.scales) * problem.atol[watch.places] * (watch.places != 0)
        watch.slacks = noise + 0.01 * problem.rtol[watch.places] * abs(watch.offsets) * (
            watch.places != 0
        )
        watch.is_strict = ints(np.repeat([each.is_strict for each in self._requirements], sizes))

    @property
    def violations(self) -> list[Violation]:
        return sorted((v for found in self._found.values() for v in found), key=lambda v: v.time)

    def note(self, time: float) -> str | None:
        """Record the margin that has failed. Returns the reason to stop, if it is one."""
        watch = self.watch
        index, part = int(self._which[watch.failed]), int(self._parts[watch.failed])
        requirement, found = self._requirements[index], self._found.setdefault(index, [])
        found.append(Violation(time, self._names.paths[part], requirement.message))
        done = self._which == index if len(found) == _MOST_RECORDED else watch.failed
        watch.slacks[done], watch.is_strict[done] = np.inf, 0
        return self._text(requirement, part) if requirement.is_fatal else None

    def failing(self, z: Floats, is_trusted: Mask) -> str | None:
        """A fatal requirement that fails at z, as far as the trusted places show."""
        watch = self.watch
        margins = watch.scales * z[watch.places] + watch.offsets
        fails = ((margins < 0) | ((margins == 0) & (watch.is_strict != 0))) & is_trusted[
            watch.places
        ]
        for k in np.flatnonzero(fails):
            if (requirement := self._requirements[self._which[k]]).is_fatal:
                return self._text(requirement, self._parts[k])
        return None

    def warn(self) -> None:
        """Of each requirement, once."""
        new = {index: found for index, found in self._found.items() if index not in self._warned}
        self._warned.update(new)
        for index, found in new.items():
            requirement, paths = self._requirements[index], [v.source or "the model" for v in found]
            if not requirement.is_fatal:
                warn(
                    f"From t = {found[0].time:.7g} s, in {listing(paths)}: "
                    f"{requirement.message or 'a requirement fails'}\n  at {requirement.source}"
                )

    def _text(self, requirement: Requirement, part: int) -> str:
        return f"{requirement.describe(self._names, part)}\n  at {requirement.source}"
