"""Motion profiles."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from acausal.components._signals import entries, is_list

import acausal as ac


class _Move(ac.Component):
    start_time = ac.Parameter("s", default=0, doc="time at which the move begins")
    deltaq: Any
    qd_max: Any
    qdd_max: Any
    y: Any

    def equations(self) -> Iterator[Any]:
        # All axes follow one path from 0 to 1. These are the reciprocals of its two limits.
        slowness = functools.reduce(ac.maximum, entries(abs(self.deltaq) / self.qd_max))
        inertness = functools.reduce(ac.maximum, entries(abs(self.deltaq) / self.qdd_max))
        braking_time = ac.maximum(slowness, ac.sqrt(inertness))
        ramp_time = ac.where(inertness > 0, inertness / braking_time, 0)
        peak = ac.where(inertness > 0, self.deltaq / inertness, 0)
        push, brake = (_during(self.start_time + t, ramp_time) for t in (0, braking_time))
        yield self.y == peak * (push - brake)
        yield ac.require(self.qd_max > 0, "its speed limit qd_max must be above 0")
        yield ac.require(self.qdd_max > 0, "its acceleration limit qdd_max must be above 0")
        yield ac.require(1 / self.qdd_max > 0, "its acceleration limit qdd_max must be finite")


def _during(begin: Any, length: Any) -> Any:
    return (ac.time >= begin) & (ac.time < begin + length)


class KinematicPTP(_Move):
    """y is the acceleration of the fastest move over `deltaq` from rest to rest.

    It accelerates at `qdd_max`, cruises at `qd_max` if the way is long enough, and brakes at
    `qdd_max`. Integrate y once for the speed, and twice for the position.

    With a list as `deltaq`, y is a vector, and each limit one value or a list. All axes then start
    and arrive together, along a straight line, as fast as the tightest limits allow.
    """

    deltaq = ac.Parameter(difference=True, doc="distance or angle, of either sign")
    qd_max = ac.Parameter(min=0, difference=True, doc="greatest speed; may be infinite")
    qdd_max = ac.Parameter(min=0, difference=True, doc="greatest acceleration")
    y = ac.Output(doc="acceleration")

    def __new__(cls, *positional: Any, **values: Any) -> Any:
        if cls is KinematicPTP and is_list(values.get("deltaq")):  # a class has one shape of y
            return _KinematicPTPAxes(*positional, **{"nout": len(values["deltaq"])} | values)
        return super().__new__(cls)


class _KinematicPTPAxes(_Move):
    nout = ac.Option(default=1, doc="number of axes")
    deltaq = ac.Parameter(difference=True, shape=nout, doc="distance or angle of each axis")
    qd_max = ac.Parameter(min=0, difference=True, shape=nout, doc="greatest speed of each axis")
    qdd_max = ac.Parameter(min=0, difference=True, shape=nout, doc="its greatest acceleration")
    y = ac.Output(shape=nout, doc="acceleration of each axis")
