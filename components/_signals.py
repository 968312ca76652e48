"""What blocks share: their inputs and output, and the reading of sizes off given values."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from acausal.components._hints import INIT_TYPE

import acausal as ac


class SISO(ac.Component):
    """Base of blocks with one input and one output."""

    _hints: ClassVar = INIT_TYPE

    u = ac.Input(doc="input signal")
    y = ac.Output(doc="output signal")


class SI2SO(ac.Component):
    """Base of blocks with two inputs and one output."""

    u1 = ac.Input(doc="first input signal")
    u2 = ac.Input(doc="second input signal")
    y = ac.Output(doc="output signal")


def starting_at(values: dict[str, Any], conditions: dict[str, Any] | None = None) -> dict[str, Any]:
    """The keywords of a block whose output is no state, with `y_start` as a hard condition."""
    others = {name: value for name, value in values.items() if name != "y_start"}
    if values.get("y_start") is None:
        return others
    initial = {"y": values["y_start"], **(conditions or {}), **(values.get("initial") or {})}
    return others | {"initial": initial}


def is_list(value: Any) -> bool:
    """Whether it has entries, as a list, an array or a pint quantity of an array has."""
    value = getattr(value, "magnitude", value) if hasattr(type(value), "magnitude") else value
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def entries(value: Any) -> list[Any]:
    """A single value counts as a list of one."""
    value = np.asarray(value) if isinstance(value, np.matrix) else value
    return list(value) if is_list(value) else [value]


def needed(part: ac.Component, values: dict[str, Any], name: str, example: str) -> list[Any]:
    """The entries of a keyword that sets the size of a part, and so cannot come later."""
    given = [] if values.get(name) is None else entries(values[name])
    if not given:
        raise ac.ModelError(
            f"{type(part).__name__} needs {name} when it is created, as in {name}={example}."
        )
    return given
