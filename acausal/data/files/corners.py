"""What the corner of a grid says about its two axes, and whether it surely means them."""

from __future__ import annotations

import re
from typing import NamedTuple

from acausal.data.files.titles import split_title, unbracketed
from acausal.data.header_units import is_unknown
from acausal.symbolic.spellings import is_common_unit

_BRACKETS = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\]")
_MARKS = (r"\\+|\|", r" vs\.? ", r"(?<=[\])]) */| / ", "/")
_AXES = "speed|drehzahl|rpm|soc|time|freq(uency)?|angle|pos(ition)?|temp(erature?)?"
_NEVER_VALUES = re.compile(f"(?i)((engine|motor|shaft|rotor|vehicle) )?({_AXES})|[ntw]")
_USUAL_AXIS = re.compile(f"(?i){_AXES}|curr|volt|torque|load|press|^[ntxiw]$")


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
    masked = _BRACKETS.sub(lambda found: "(" + "_" * (len(found[0]) - 2) + ")", corner)
    if mark := next(filter(None, (re.search(mark, masked) for mark in _MARKS)), None):
        side, top = _label(corner[: mark.start()].strip()), _label(corner[mark.end() :].strip())
        if "vs" in mark[0]:  # also "Loss vs speed"
            return Corner(side, top, _are_usual(side))
        if "/" not in mark[0] or (side.unit and side.title != side.name):
            return Corner(side, top, True)
        if not is_common_unit(top.title):  # or else it is one label, as "U / mV" is
            # "Air/fuel ratio (%)" is one label too, and "Torque/Speed (Nm/rpm)" has two units.
            has_one_unit = "/" not in top.unit or top.unit in ("km/h", "m/s", "rad/s", "1/min")
            return Corner(side, top, _are_usual(side, top) and has_one_unit)
    own = _label(corner or below)
    is_axis = bool(_NEVER_VALUES.fullmatch(own.name))
    if corner and below:  # as pandas prints a pivot table
        return Corner(_label(below), own, is_axis and _are_usual(_label(below)))
    captions = [cell.strip() for cell in above[1:] if cell.strip()]
    if len(captions) == 1 and not above[0].strip():
        return Corner(own, _label(captions[0]), True)
    # An unknown unit stays on the axis, whoever owns it, so that no model takes the map as SI.
    return Corner(own, is_clear=(is_top_marked and is_axis) or is_unknown(own.name, own.unit))


def _are_usual(*labels: Label) -> bool:
    return all(_USUAL_AXIS.search(label.name) for label in labels)


def _label(title: str) -> Label:
    """A label may be a mere unit, but `T`, `min` and `F/A` are more likely names."""
    name, unit = split_title(title)
    bare = unbracketed(title)
    is_unit = is_common_unit(bare) and not re.fullmatch(r"\w|m?in|\w/[^sh]", bare)
    return Label(title, name, unit or (bare if is_unit else ""))
