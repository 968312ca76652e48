"""What the corner of a grid says about its two axes, and whether it surely means them."""

from __future__ import annotations

import re
from typing import NamedTuple

from acausal.data.files.titles import split_title, unbracketed
from acausal.symbolic.spellings import is_common_unit

_BRACKETS = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\]")
_MARKS = (r"\\+|\|", r" vs\.? ", r"(?<=[\])]) */| / ", "/")
_UNMISTAKABLE = re.compile(
    r"%|°.?|[mk][VAWNJm]|cm|ms|MW|kg|Nm|Hz|Pa|[AW]h|hp|.+/[sh]|(?!min$|./.$).{3,}"
)
_INDEPENDENT = re.compile(
    r"(?i)((engine|motor|shaft|rotor|vehicle) )?(speed|drehzahl|rpm)|soc|time|freq(uency)?"
    r"|angle|pos(ition)?|temp(erature?)?|[ntw]"
)
_USUAL_AXIS = re.compile(
    r"(?i)speed|drehzahl|rpm|soc|temp|time|freq|angle|pos|curr|volt|torque|load|press|^[ntxiw]$"
)


class Label(NamedTuple):
    title: str = ""
    name: str = ""
    unit: str = ""


class Corner(NamedTuple):
    side: Label
    top: Label = Label()
    is_clear: bool = False
    """Otherwise a label may belong to the other axis, or to the values."""


def read_corner(corner: str, *, above: list[str], below: str, is_top_marked: bool) -> Corner:
    """`above` is the row over the corner, and `below` a lone cell under it.

    `is_top_marked` says that the breakpoints along the top bring their own name or unit.
    """
    if pair := _two_labels(corner):
        return pair
    own = _label(corner)
    if corner and below:  # as pandas prints a pivot table
        side = _label(below)
        return Corner(side, own, _is_independent(own) and _is_usual(side))
    own = own if corner else _label(below)
    captions = [cell.strip() for cell in above[1:] if cell.strip()]
    if len(captions) == 1 and not above[0].strip():
        return Corner(own, _label(captions[0]), True)
    return Corner(own, is_clear=is_top_marked and _is_independent(own))


def _two_labels(corner: str) -> Corner | None:
    masked = _BRACKETS.sub(lambda found: "(" + "_" * (len(found[0]) - 2) + ")", corner)
    mark = next(filter(None, (re.search(mark, masked) for mark in _MARKS)), None)
    if mark is None:
        return None
    side, top = (_label(text.strip()) for text in (corner[: mark.start()], corner[mark.end() :]))
    if "vs" in mark[0]:  # also "Loss vs speed"
        return Corner(side, top, _is_usual(side))
    if "/" not in mark[0]:
        return Corner(side, top, True)
    if side.unit and side.title != side.name:
        return Corner(side, top, True)
    if is_common_unit(top.title):
        return None  # "U / mV", "v in km/h"
    # "Air/fuel ratio (%)" is one label, and "Torque/Speed (Nm/rpm)" has two units.
    has_one_unit = "/" not in top.unit or top.unit in ("km/h", "m/s", "rad/s", "1/min")
    return Corner(side, top, _is_usual(side) and _is_usual(top) and has_one_unit)


def _label(title: str) -> Label:
    """A label may be a mere unit, but `T`, `dT` and `pH` are more likely names."""
    name, unit = split_title(title)
    bare = unbracketed(title)
    if not unit and _UNMISTAKABLE.fullmatch(bare) and is_common_unit(bare):
        unit = bare
    return Label(title, name, unit)


def _is_independent(label: Label) -> bool:
    """Whether it names what a map hardly ever has as its values."""
    return bool(_INDEPENDENT.fullmatch(label.name))


def _is_usual(label: Label) -> bool:
    return bool(_USUAL_AXIS.search(label.name))
