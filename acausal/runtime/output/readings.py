"""Computes the variables that a result can read, eliminated ones too, from a point of the run."""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import call_kernel, routine


class Readings(Record):
    """A table with a line for each variable on the way, as in `structure.nodal.Reader`."""

    size: int
    values: Floats
    stored_count: int
    stored: Ints  # the lines that come straight from z,
    places: Ints  # and their places there
    kernel: int  # computes the other lines in their order; 0 if there are none
    table: int
    count: int
    followed: Ints  # the lines that are wanted


@routine
def take_readings(readings: Readings, clock: Floats, z: Floats) -> None:
    values = readings.values
    for line in range(readings.size if readings.kernel else 0):
        values[line] = 0.0
    for k in range(readings.stored_count):
        values[readings.stored[k]] = z[readings.places[k]]
    if readings.kernel:
        call_kernel(readings.kernel, clock, values, readings.table, values)
