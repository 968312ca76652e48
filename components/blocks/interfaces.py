"""The bases of blocks, and helpers for their constructors."""

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components._shared.parameters import to_list

import acausal as ac

# The hint for users who give Modelica's `initType`.
INIT_TYPE = {
    "init_type": 'Give initial={"y": ...} for an output, or initial={"der(y)": 0} for a settled '
    'start, with the state in place of y; for a whole model, simulate with initial="steady".'
}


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


class SignalSource(ac.Component):
    """Base of signals that stay at `offset` until `start_time`."""

    offset = ac.Parameter(default=0, doc="value before the start time, and added afterwards")
    start_time = ac.Parameter("s", default=0, doc="time at which the signal begins")
    y = ac.Output(doc="output signal")


class Sampled(SISO):
    """Base of blocks that act at `start_time` and every `sample_period` after it.

    A subclass assigns to `held` when `self.tick()` holds.
    """

    sample_period = ac.Parameter("s", min=0, doc="time between ticks")
    start_time = ac.Parameter("s", default=0, doc="time of the first tick")
    y_start = ac.Parameter(default=0, doc="y until the first tick")
    held = ac.Discrete(start=y_start, doc="y since the last tick")

    def tick(self) -> ac.Expression:
        """Return the condition that is true at each sampling instant."""
        return ac.sample(self.sample_period, self.start_time)

    def equations(self) -> Iterator[Any]:
        yield self.y == self.held
        yield ac.require(self.sample_period > 0, "its sample_period must be above 0")


def add_start_condition(
    values: dict[str, Any], conditions: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Return a block's keywords, with `y_start` converted to an initial condition on `y`.

    This is for blocks whose output is not a state. `conditions` are added with it.
    """
    others = {name: value for name, value in values.items() if name != "y_start"}
    if values.get("y_start") is None:
        return others
    initial = {"y": values["y_start"], **(conditions or {}), **(values.get("initial") or {})}
    return others | {"initial": initial}


def get_required_list(
    part: ac.Component, values: dict[str, Any], name: str, example: str
) -> list[Any]:
    """Return the entries of a keyword that sets the size of a block, or raise if it is missing."""
    given = [] if values.get(name) is None else to_list(values[name])
    if not given:
        raise ac.ModelError(
            f"{type(part).__name__} needs {name} when it is created, as in {name}={example}."
        )
    return given
