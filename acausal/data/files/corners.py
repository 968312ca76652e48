"""What the corner of a grid says about its two axes, and whether it surely means them."""

from __future__ import annotations

import re
from typing import NamedTuple

from acausal.data.files.titles import split_title, unbracketed
from acausal.data.header_units import is_unknown
from acausal.symbolic.spellings import is_common_unit

_BRACKETS = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\]")
_MARKS = (r"\\+|\|", r" vs\.? ", r"(?<=[\])]) */| / ", "/")
_INDEPENDENT = "speed|drehzahl|rpm|soc|time|freq(uency)?|angle|pos(ition)?|temp(erature?)?"


class Label(NamedTuple):
    title: str = ""
    name: str = ""
    unit: str = ""

    @property
    def is_independent(self) -> bool:
        """Whether it names what a map hardly ever has as its values."""
        owner = "((engine|motor|shaft|rotor|vehicle) )?"
        return bool(re.fullmatch(f"(?i){owner}({_INDEPENDENT})|[ntw]", self.name))

    @property
    def is_usual(self) -> bool:
        """Whether it names a usual axis."""
        return bool(
            re.search(f"(?i){_INDEPENDENT}|curr|volt|torque|load|press|^[ntxiw]$", self.name)
        )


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
        return Corner(side, own, own.is_independent and side.is_usual)
    own = own if corner else _label(below)
    captions = [cell.strip() for cell in above[1:] if cell.strip()]
    if len(captions) == 1 and not above[0].strip():
        return Corner(own, _label(captions[0]), True)
    # An unknown unit stays on the axis, whoever owns it, so that no model takes the map as SI.
    is_clear = (is_top_marked and own.is_independent) or is_unknown(own.name, own.unit)
    return Corner(own, is_clear=is_clear)


def _two_labels(corner: str) -> Corner | None:
    masked = _BRACKETS.sub(lambda found: "(" + "_" * (len(found[0]) - 2) + ")", corner)
    mark = next(filter(None, (re.search(mark, masked) for mark in _MARKS)), None)
    if mark is None:
        return None
    side, top = (_label(text.strip()) for text in (corner[: mark.start()], corner[mark.end() :]))
    if "vs" in mark[0]:  # also "Loss vs speed"
        return Corner(side, top, side.is_usual)
    if "/" not in mark[0] or (side.unit and side.title != side.name):
        return Corner(side, top, True)
    if is_common_unit(top.title):
        return None  # "U / mV", "v in km/h"
    # "Air/fuel ratio (%)" is one label, and "Torque/Speed (Nm/rpm)" has two units.
    has_one_unit = "/" not in top.unit or top.unit in ("km/h", "m/s", "rad/s", "1/min")
    return Corner(side, top, side.is_usual and top.is_usual and has_one_unit)


def _label(title: str) -> Label:
    """A label may be a mere unit, but `T`, `min` and `F/A` are more likely names."""
    name, unit = split_title(title)
    bare = unbracketed(title)
    is_unit = is_common_unit(bare) and not re.fullmatch(r"\w|m?in|\w/[^sh]", bare)
    return Label(title, name, unit or (bare if is_unit else ""))
