"""The contents of a data file as named series, and `read`, which opens one."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acausal.core.arrays import Floats, indices, to_list, unwrap_scalar
from acausal.core.cards import Card, Listing, unit_text
from acausal.core.errors import DataError, counted, listing
from acausal.core.name_matching import compile_pattern
from acausal.core.units.quantities import Origin
from acausal.io.readers import timeline
from acausal.io.readers.cells import Kind
from acausal.io.readers.columns import Contents, Key, TextColumn, blame_file, make_options
from acausal.io.readers.opening import open_file
from acausal.io.result_files import Provenance
from acausal.io.saved_events import EventTable, SavedEvents
from acausal.ir.names import suggest_file_keyword
from acausal.results.events import EventList, Violation
from acausal.results.series import Series, SeriesAccess, ValuesAtTime


class Dataset(Series):
    """The contents of a file. `data["Voltage"]` and `data[2]` are columns, in SI units."""

    _error = DataError
    _is_si = False

    def __init__(self, path: str | os.PathLike[str], contents: Contents, time: Key | None) -> None:
        self._path = os.fspath(path)
        self._title = os.path.basename(path)
        self._contents = contents
        no_events = SavedEvents(EventTable.empty(), None, [], indices([]), np.empty(0))
        self._saved = contents.events or no_events
        self.sha256 = contents.sha256
        """The hash of the file's bytes at the time they were read, in hex."""
        self._time_fault = ""
        try:
            self._time, self._seconds = timeline.find_time(contents, time)
        except timeline.UnknownTimeUnit as error:
            if time is not None:
                raise
            self._time, self._seconds, self._time_fault = [], None, str(error)
        self._is_reversed, t = False, self._seconds
        if t is not None and len(t) > 1 and t[0] > t[-1] and (t[1:] <= t[:-1]).all():
            self._is_reversed, self._seconds = True, t[::-1].copy()
        self._series = {
            column.name: column
            for column in contents.columns
            if column not in self._time and column.kind is not Kind.TEXT
            if column.title or column.kind is not Kind.BLANK
        }

    @property
    def _t(self) -> Floats:  # type: ignore[override]
        if self._time_fault:
            raise DataError(f"In {self._title}, {self._time_fault}.")
        if self._seconds is None:
            raise DataError(
                f"{self._title} has no column that is clearly the time. Name one with "
                f"ac.read(..., time=), or give its position. There is: {self._contents.choices()}."
            )
        return self._seconds

    @property
    def names(self) -> list[str]:
        """The names of the columns of numbers, without the time."""
        return list(self._series)

    @property
    def provenance(self) -> Provenance | None:
        """The provenance of the saved result, or None for a file of another program."""
        return copy.deepcopy(self._contents.provenance)

    @functools.cached_property
    def events(self) -> EventList:
        """The events of the saved run, as in `result.events`. Other files have none."""
        return EventList(self._saved.table, self._read_event)

    @property
    def terminated(self) -> str | None:
        """The message of the `ac.terminate` that ended the saved run, if one did."""
        return self._saved.terminated

    @property
    def violations(self) -> list[Violation]:
        """The requirements that the saved run failed, as in `result.violations`."""
        return [Violation(**each) for each in self._saved.violations]

    def text(self, name: Key) -> NDArray[np.str_]:
        """Return the cells of a column as they are written."""
        with blame_file(self._path):
            return self._sort_by_time(np.array(self._contents.find(name).texts()))

    def __getitem__(self, name: Any) -> Floats:
        paths, shape = self._select(name)
        values = self._stack(paths)
        return values.reshape((*shape, *values.shape[1:]))

    def __repr__(self) -> str:
        times = "" if self._seconds is None else f" at {len(self._seconds):,} times"
        names = f": {listing(self.names)}" if self._series else ""
        return f"<Dataset {self._title!r}: {len(self._series):,} series{times}{names}>"

    def _card(self) -> Card:
        t = self._seconds
        span = "" if t is None or not len(t) else f", {t[0]:g} to {t[-1]:g} s"
        times = "" if t is None else f" at {counted(len(t), 'time')}{span}"
        header = "series", "unit", "first", "last", "least", "greatest", "note"
        columns = Listing(header, map(self._describe_series, self._series), len(self._series))
        return Card(self._title, f"{len(self._series):,} series{times}", [columns])

    def _describe_series(self, path: str) -> list[str]:
        try:
            values, unit = self._convert(path)
        except DataError as error:
            return [path, *[""] * 5, str(error)]
        known = values[~np.isnan(values)]
        ends = [known[0], known[-1], known.min(), known.max()] if known.size else []
        note = f"{values.size - known.size:,} blank" if known.size < values.size else ""
        cells = [f"{value:.6g}" for value in ends] or [""] * 4
        note = note if values.ndim == 1 else f"shape {values.shape}"
        return [path, unit_text(unit), *cells, note]

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        if not isinstance(name, str | Integral):
            raise DataError(f"A file knows its series by path, such as 'rotor.w', not {name!r}.")
        if isinstance(name, str) and name not in self._contents.by_name:
            entry = re.compile(re.escape(name) + r"(\[\d+\])+")
            if entries := list(filter(entry.fullmatch, self._series)):
                # Modelica tools store the entries of a vector in any order.
                places = {e: tuple(map(int, re.findall(r"\d+", e[len(name) :]))) for e in entries}
                entries.sort(key=places.__getitem__)
                shape = tuple(index + 1 for index in places[entries[-1]])
                return entries, shape if math.prod(shape) == len(entries) else (len(entries),)
            if matches := list(filter(compile_pattern(name).fullmatch, self._series)):
                return matches, (len(matches),)
            if (hint := suggest_file_keyword(name)) and not self._contents.matches(name):
                raise DataError(f"{self._title} has no series {name!r}.{hint}")
        with blame_file(self._path):
            return [self._contents.find(name if isinstance(name, str) else int(name)).name], ()

    def _find_extremes(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        if start is not None or stop is not None:
            return super()._find_extremes(name, start, stop)
        # The extremes of a whole column need no times, which a file may lack or have in disorder.
        paths, shape = self._select(name)
        lowest, highest = np.empty((2, len(paths)))
        for k, path in enumerate(paths):
            values = self._convert(path)[0]
            if values.ndim > 1:
                raise self._make_shape_error(path, values.shape)
            if np.isnan(values).all():
                raise DataError(f"In {self._title}, {path!r} has no values.")
            lowest[k], highest[k] = np.nanmin(values), np.nanmax(values)
        return lowest.reshape(shape), highest.reshape(shape)

    def _read_event(self, line: int, side: int) -> EventValues:
        saved = self._saved
        time, entry = float(saved.table.times[line]), int(saved.rows.searchsorted(line))
        if line not in saved.rows[entry : entry + 1]:
            raise DataError(
                f"{self._title} holds the values before and after {len(saved.rows):,} of its "
                f"events, but not those at {time:.10g} s. Run the model again, and save fewer "
                "series."
            )
        pick = functools.partial(self._pick_series, times=time, stored=saved.values[entry, side])
        return EventValues(self, time, pick)

    def _saved_events(self, paths: Sequence[str]) -> SavedEvents | None:
        if (saved := self._contents.events) is None:
            return None
        times = saved.table.times[saved.rows, None]
        return saved._replace(values=self._pick_series(paths, times, saved.values))

    def _pick_series(self, paths: Sequence[str], times: Floats | float, stored: Floats) -> Floats:
        """Pick series along the last axis of values at events, and apply `units=` to them."""
        chosen = np.empty((*stored.shape[:-1], len(paths)))
        for k, path in enumerate(paths):
            column = self._contents.find(path)
            position = self._positions[column.name]
            values = stored[..., position - 1] if position else np.asarray(times)
            chosen[..., k] = dataclasses.replace(column, values=values).to_si()[0]
        return chosen

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self._contents.columns)}

    def _make_shape_error(self, path: str, shape: tuple[int, ...]) -> DataError:
        return DataError(f"In {self._title}, {path!r} is no series: its shape is {shape}.")

    def _convert(self, path: str) -> tuple[Floats, str]:
        """Return the values of a column in SI and in the order of time, and their unit."""
        column = self._contents.find(path)
        if column in self._time:
            return self._t, "s"
        with blame_file(self._path):
            values, unit = column.to_si()
        return self._sort_by_time(values), unit

    def _sort_by_time(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[::-1] if self._is_reversed and values.shape[:1] == self._t.shape else values

    def _stack(self, paths: Sequence[str]) -> Floats:
        arrays = [self._convert(path)[0] for path in paths]
        if len({array.shape for array in arrays}) > 1:
            raise DataError(f"In {self._title}, {listing(paths)} differ in shape; ask for each.")
        return np.array(arrays)

    def _values(self, paths: Sequence[str]) -> Floats:
        for path in paths:
            if (shape := self._contents.find(path).shape) != self._t.shape:
                raise self._make_shape_error(path, shape)
        return self._stack(paths).reshape(len(paths), len(self._t))

    def _unit(self, path: str) -> str:
        column = self._contents.find(path)
        if column.kind is Kind.TEXT:
            return ""
        try:
            return self._convert(path)[1]
        except DataError:  # an ambiguous unit is an error only for the values
            return column.unit

    def _origin(self, name: Any) -> Origin:
        columns = [self._contents.find(path) for path in self._select(name)[0]]
        origins = [Origin("s") if each in self._time else each.origin() for each in columns]
        return max(origins, key=lambda origin: bool(origin.unread))

    def _all_paths(self) -> list[str]:
        return [name for name, column in self._series.items() if column.shape == self._t.shape]


class EventValues(ValuesAtTime):
    """The series of a file on one side of an event."""

    def __init__(self, data: Dataset, t: float, pick: Callable[[list[str]], Floats]) -> None:
        super().__init__(data, t)
        self._pick = pick

    def __getitem__(self, name: Any) -> Any:
        paths, shape = SeriesAccess(self._series).select(name)
        return unwrap_scalar(self._pick(paths).reshape(shape))


def read(
    path: str | os.PathLike[str],
    *,
    time: Key | None = None,
    units: Mapping[Any, str | None] | None = None,
    text: Key | Sequence[Key] = (),
    **options: Any,
) -> Dataset:
    """Open measured data (text, a workbook, MAT or NumPy arrays) or a saved result.

    `time` names the time column, and `units` overrides the header's units by column. `text` lists
    columns that are not numbers although most of their cells are. The other options are needed
    only where a file is ambiguous: `table`, `sheet`, `separator`, `decimal`, `encoding`,
    `header_line`, `day_first`, `missing` and `max_bytes`.
    """
    with blame_file(path):
        if not isinstance(units, Mapping | None):
            raise DataError("units= is a dict by column, such as {'T1': 'degC'}")
        contents = open_file(path, make_options(options), [*to_list(time), *(units or {})])
        for key, unit in (units or {}).items():
            contents.find(key).given_unit = unit
        for key in to_list(text):
            contents.find(key).kind = Kind.TEXT
        for column in contents.columns:
            # Report a faulty column now, not when it happens to be used.
            if column.given_unit:
                column.to_si()
            elif isinstance(column, TextColumn) and column.kind is Kind.NUMBER:
                column.numbers()
        return Dataset(path, contents, time)
