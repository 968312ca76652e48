"""A workload at one size, as every tool sees it."""

import re
from typing import NamedTuple

POINTS = 501

OUTPUTS = {
    "motor": ("load.w", "copper.T"),
    "buck": ("load.v",),
    "line": ("load.v",),
    "ladder": ("c[{last}].v",),
    "plate": ("cell[0][0].T", "cell[{last}][{last}].T"),
    "chain": ("body[{last}].frame_a.r_0[0]",),
}
UNSIZED = "motor", "buck"
MILLION_PARTS, MILLION_PARTS_FINAL = "ladder(500000)", [0.8768265]


class Case(NamedTuple):
    family: str
    size: int | None
    stop: float
    final: list | None
    """The outputs at the stop time, where they are known."""

    @property
    def name(self):
        return self.family if self.size is None else f"{self.family}({self.size})"

    @property
    def folder_name(self):
        return f"{self.family}{self.size or ''}"

    @property
    def arguments(self):
        return () if self.size is None else (self.size,)

    @property
    def outputs(self):
        return [path.format(last=(self.size or 1) - 1) for path in OUTPUTS[self.family]]


def case_named(name):
    """Such as "motor" or "line(300)"."""
    from workloads import WORKLOADS  # here, so that the peers' processes do not import acausal

    family, size = _parse(name)
    stop = next(each.stop for each in WORKLOADS.values() if each.build.__name__ == family)
    known = {key: list(each.final.values()) for key, each in WORKLOADS.items()}
    known[MILLION_PARTS] = MILLION_PARTS_FINAL
    case = Case(family, size, stop, None)
    return case._replace(final=known.get(case.name))


def _parse(name):
    if name in UNSIZED:
        return name, None
    found = re.fullmatch(r"(\w+)\((\d+)\)", name)
    if found and found[1] in OUTPUTS and found[1] not in UNSIZED and int(found[2]) >= 2:
        return found[1], int(found[2])
    forms = ", ".join(each if each in UNSIZED else f"{each}(N)" for each in OUTPUTS)
    raise ValueError(f"unknown workload {name!r}; there are {forms}, with N from 2")
