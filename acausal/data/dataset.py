"""Named series over one time axis."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from acausal.arrays import Floats
from acausal.data import formats, statistics
from acausal.data.cards import Card, Listing, Shown, extent, unit_text
from acausal.data.events import EventList, EventTable, SavedEvents, Violation
from acausal.data.files import timeline
from acausal.data.files.cells import Kind
from acausal.data.files.columns import ArrayColumn, Contents, TextColumn
from acausal.data.files.opening import open_file
from acausal.data.files.options import Key, listed, options_from
from acausal.data.files.problems import reading
from acausal.data.patterns import pattern_expression
from acausal.data.plotting import explaining_files
from acausal.data.provenance import Provenance
from acausal.errors import AcausalError, DataError, ModelError, counted, listing
from acausal.symbolic.units import Origin, to_si

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Units = Mapping[Any, str] | Sequence[str] | None
"""Those in which to show series."""


class Series(Shown):
    """What results and files have in common. `series[path]` is an array over `t`."""

    _t: Floats
    """The times themselves. Code that reads them often uses this, since `t` makes a copy."""
    _title = ""
    _error: type[AcausalError] = ModelError

    @property
    def t(self) -> Floats:
        """The times, in seconds. This is a copy, which you may change."""
        return self._t.copy()

    @property
    def names(self) -> list[str]:
        """The paths of all the series."""
        raise NotImplementedError

    @property
    def provenance(self) -> Provenance | None:
        """What the series were made from."""
        raise NotImplementedError

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        """The paths that a name stands for, and the shape in which they are stacked."""
        raise NotImplementedError

    def _values(self, paths: Sequence[str]) -> Floats:
        """A line for each path."""
        raise NotImplementedError

    def _unit(self, path: str) -> str:
        raise NotImplementedError

    def _origin(self, name: Any) -> Origin:
        """Return how the series that a name stands for were written."""
        return Origin(self.units[name])

    def _is_difference(self, path: str) -> bool | None:
        """Whether a series in K is a difference of temperatures, if that is known."""
        return None

    def _saved_events(self, paths: Sequence[str]) -> SavedEvents | None:
        """Return the events for a file that holds these series."""
        return None

    def _input_files(self) -> list[str]:
        """Return the paths of the files that these series were computed from."""
        return []

    def _span(self) -> tuple[float, float]:
        """Return the first and the last time that `start=` and `stop=` may name."""
        t = self._t[np.isfinite(self._t)]
        if len(t) == 0:
            raise self._error(f"{self._title} is empty: it has no times.")
        return float(t.min()), float(t.max())

    def _extremes(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        """Return the lowest and the highest value of each path, in a window within the span."""
        lowest, highest = np.empty((2, len(paths)))
        for k, (t, y) in enumerate(self._samples(paths)):
            if stop < t[0] or t[-1] < start:
                raise self._beyond_values(paths[k], t)
            inside = statistics.cut_window(t, y, start, stop)[1]
            lowest[k], highest[k] = inside.min(), inside.max()
        return lowest, highest

    def _integrals(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        """Return the integrals of each path and of its square, over a window within the span."""
        of_value, of_square = np.empty((2, len(paths)))
        rounding = statistics.time_rounding(start, stop)
        for k, (t, y) in enumerate(self._samples(paths)):
            if start < t[0] - rounding or t[-1] + rounding < stop:
                raise self._beyond_values(paths[k], t)
            window = statistics.cut_window(t, y, start, stop)
            of_value[k], of_square[k] = statistics.integrate_lines(*window)
        return of_value, of_square

    def _ipython_key_completions_(self) -> list[str]:
        return self.names

    def __getitem__(self, name: Any) -> Floats:
        """One series, or a row for each entry of a vector or match of a pattern (`cell[*].T`)."""
        paths, shape = self._select(name)
        return self._values(paths).reshape(*shape, len(self._t))

    def __contains__(self, name: Any) -> bool:
        try:
            self._select(name)
        except (ModelError, DataError):
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    @property
    def units(self) -> Mapping[Any, str]:
        """The SI unit of each series; empty where none is declared."""
        return _Units(self)

    def max(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the highest value from `start` to `stop`, by default of all times.

        A path gives a number, and a pattern or a vector an array. Times are in seconds, or text
        with a unit, as in `result.max("coil.i", start="4 ms")`.
        """
        return _plain(self._find_extremes(name, start, stop)[1])

    def min(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the lowest value. The arguments are those of `max`."""
        return _plain(self._find_extremes(name, start, stop)[0])

    def peak_to_peak(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the highest value minus the lowest. The arguments are those of `max`."""
        lowest, highest = self._find_extremes(name, start, stop)
        return _plain(highest - lowest)

    def mean(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the mean over time. The arguments are those of `max`."""
        return _plain(self._find_means(name, start, stop)[0])

    def rms(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the root of the mean square over time. The arguments are those of `max`."""
        return _plain(np.sqrt(self._find_means(name, start, stop)[1]))

    def integral(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the integral over time. The arguments are those of `max`."""
        paths, shape = self._select(name)
        return _plain(self._integrals(paths, *self._window(start, stop))[0].reshape(shape))

    @explaining_files
    def plot(
        self, *names: Any, file: str | os.PathLike[str] | None = None, units: Units = None
    ) -> Figure:
        """Plot series over time, with one pair of axes for each unit, and save that if asked.

        `units` is a dict by path or pattern, such as `{"copper.T": "degC", "time": "min"}`, or a
        list such as `["degC", "rpm"]`, each of which applies to all that it fits.
        """
        from acausal.report.plots import plot_paths

        return plot_paths(self, self._paths(names) if names else self._default_paths(), units, file)

    def to_pandas(self, *names: Any) -> pandas.DataFrame:
        """A table indexed by time, of the given series or all. Units are in `attrs["units"]`."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: pip install pandas") from error
        paths = self._paths(names) if names else self._all_paths()
        index = pandas.Index(self.t, name="time")
        frame = pandas.DataFrame(self._values(paths).T, index=index, columns=paths)
        frame.attrs["units"] = {path: self._unit(path) for path in paths}
        return frame

    def save(self, path: str | os.PathLike[str], *names: Any, units: Units = None) -> None:
        """Write the given series, or all, as `.csv`, `.npz` or `.mat`, which `ac.read` opens.

        The file holds the events too; for a `.csv` they are in a metadata file beside it.
        A name that ends in `.html` gives a report: one page for a browser, which works offline.
        Only that takes `units`, as `plot` does.
        """
        formats.check_writable(path)
        formats.check_is_no_input(path, self._input_files())
        formats.check_units_suit(path, units)
        if formats.is_page(path):
            from acausal.report.page import save_series

            save_series(self, path, self._paths(names) if names else None, units)
            return
        paths = self._paths(names) if names else self._all_paths()
        own = [self._unit(name) for name in paths]
        values, events = self._values(paths), self._saved_events(paths)
        formats.write(path, formats.Columns(self._t, paths, own, values, self.provenance, events))

    def _find_extremes(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        paths, shape = self._select(name)
        lowest, highest = self._extremes(paths, *self._window(start, stop))
        return lowest.reshape(shape), highest.reshape(shape)

    def _find_means(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        """Return the means over time of the value and of its square."""
        paths, shape = self._select(name)
        first, last = self._window(start, stop)
        if first == last:
            raise self._error(
                f"A mean needs a stretch of time, but this one starts and stops at {first:.12g} s."
            )
        of_value, of_square = self._integrals(paths, first, last)
        return of_value.reshape(shape) / (last - first), of_square.reshape(shape) / (last - first)

    def _window(self, start: object, stop: object) -> tuple[float, float]:
        """Convert a user's `start=` and `stop=` to seconds, and check them against the span."""
        first, last = self._span()
        rounding = statistics.time_rounding(first, last)

        def convert(given: object, keyword: str) -> float:
            try:
                time = to_si(given, "s")
            except ModelError as error:
                raise self._error(f"{keyword}: {error}.") from None
            if not first - rounding <= time <= last + rounding:
                raise self._error(
                    f"{keyword}={given!r} is outside the times of {self._title}, which go from "
                    f"{first:.15g} to {last:.15g} s."
                )
            return min(max(time, first), last)

        low = first if start is None else convert(start, "start")
        high = last if stop is None else convert(stop, "stop")
        if low > high:
            raise self._error(f"start={start!r} lies after stop={stop!r}.")
        return low, high

    def _samples(self, paths: Sequence[str]) -> Iterator[tuple[Floats, Floats]]:
        """Yield the times and values of each path, without the rows in which it is blank."""
        for path, values in zip(paths, self._values(paths), strict=True):
            rows = np.flatnonzero(~np.isnan(values))
            t = self._t[rows]
            if len(rows) == 0:
                raise self._error(f"In {self._title}, {path!r} has no values.")
            if not np.isfinite(t).all():
                raise self._error(
                    f"In {self._title}, {path!r} has a value without a time, after "
                    f"{counted(int(np.isfinite(t).argmin()), 'sample')}. Fill in the time, or "
                    "remove the row."
                )
            if (falls := np.flatnonzero(t[1:] < t[:-1])).size:
                raise self._error(
                    f"In {self._title}, the time goes back from {t[falls[0]]:.15g} to "
                    f"{t[falls[0] + 1]:.15g} s. Sort the rows, or name another column with time=."
                )
            yield t, values[rows]

    def _beyond_values(self, path: str, t: Floats) -> AcausalError:
        return self._error(
            f"In {self._title}, {path!r} has values only from {t[0]:.15g} to {t[-1]:.15g} s. "
            "Give start= and stop= within these times."
        )

    def _paths(self, names: Sequence[Any]) -> list[str]:
        given = [n for name in names for n in (name if isinstance(name, list | tuple) else [name])]
        return list(dict.fromkeys(path for name in given for path in self._select(name)[0]))

    def _all_paths(self) -> list[str]:
        return self.names

    def _default_paths(self) -> list[str]:
        return self._all_paths()[:12]


def _plain(values: Floats) -> Any:
    return values if np.ndim(values) else float(values)


class _Units(Mapping[Any, str]):
    def __init__(self, series: Series) -> None:
        self._series = series

    def __getitem__(self, name: Any) -> str:
        return self._series._unit(self._series._select(name)[0][0])

    def __contains__(self, name: Any) -> bool:
        return name in self._series

    def __iter__(self) -> Iterator[str]:
        return iter(self._series)

    def __len__(self) -> int:
        return len(self._series.names)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _ipython_key_completions_(self) -> list[str]:
        return self._series._ipython_key_completions_()


class Dataset(Series):
    """The contents of a file. `data["Voltage"]` and `data[2]` are columns, in SI units."""

    _error = DataError

    def __init__(self, path: str | os.PathLike[str], contents: Contents, time: Key | None) -> None:
        self._path = os.fspath(path)
        self._title = os.path.basename(path)
        self._contents = contents
        self.sha256 = contents.sha256
        """Of the file's bytes at the time they were read, in hex."""
        self._time = timeline.time_columns(contents, time)
        self._seconds = timeline.seconds(self._time) if self._time else None
        self._is_reversed = self._seconds is not None and _falls(self._seconds)
        if self._seconds is not None and self._is_reversed:
            self._seconds = self._seconds[::-1].copy()
        self._series = {
            column.name: column
            for column in contents.columns
            if column not in self._time and column.kind is not Kind.TEXT
            if column.title or column.kind is not Kind.BLANK
        }

    @property
    def _t(self) -> Floats:  # type: ignore[override]
        if self._seconds is None:
            raise DataError(
                f"{self._title} has no column that is clearly the time. Name one with "
                f"ac.read(..., time=), or give its position. There is: {self._contents.choices()}."
            )
        return self._seconds

    @property
    def names(self) -> list[str]:
        """The series of numbers, without the time."""
        return list(self._series)

    @property
    def provenance(self) -> Provenance | None:
        """That of the result which was saved here; None for the files of other programs."""
        return copy.deepcopy(self._contents.provenance)

    @functools.cached_property
    def events(self) -> EventList:
        """Those of the run that was saved here, as in `result.events`. Other files have none."""
        saved = self._contents.events
        return EventList(saved.table if saved else EventTable.empty(), self._beside_event)

    @property
    def terminated(self) -> str | None:
        """The message of the `ac.terminate` that ended the saved run, if one did."""
        return self._contents.events.terminated if self._contents.events else None

    @property
    def violations(self) -> list[Violation]:
        """The requirements that the saved run failed, as in `result.violations`."""
        return list(self._contents.events.violations) if self._contents.events else []

    def text(self, name: Key) -> NDArray[np.str_]:
        """The cells of a column as they are written."""
        with reading(self._path):
            return self._in_order(np.array(self._contents.find(name).texts()))

    def __getitem__(self, name: Any) -> Floats:
        paths, shape = self._select(name)
        values = self._stacked(paths)
        return values.reshape((*shape, *values.shape[1:]))

    def __repr__(self) -> str:
        times = "" if self._seconds is None else f" at {len(self._seconds):,} times"
        names = f": {listing(self.names)}" * bool(self._series)
        return f"<Dataset {self._title!r}: {len(self._series):,} series{times}{names}>"

    def _card(self) -> Card:
        t = self._seconds
        span = "" if t is None or not len(t) else f", {t[0]:g} to {t[-1]:g} s"
        times = "" if t is None else f" at {counted(len(t), 'time')}{span}"
        header = "series", "unit", "first", "last", "least", "greatest", "note"
        columns = Listing(header, map(self._row, self._series), len(self._series))
        return Card(self._title, f"{len(self._series):,} series{times}", [columns])

    def _row(self, path: str) -> list[str]:
        try:
            values, unit = self._in_si(path)
        except DataError as error:
            return [path, *[""] * 5, str(error)]
        blanks = int(np.isnan(values).sum())
        note = f"shape {values.shape}" if values.ndim != 1 else f"{blanks:,} blank" * bool(blanks)
        return [path, unit_text(unit), *extent(values), note]

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        if not isinstance(name, str | Integral):
            raise DataError(f"A file knows its series by path, such as 'rotor.w', not {name!r}.")
        if isinstance(name, str) and not self._contents.named(name):
            entry = re.compile(re.escape(name) + r"(\[\d+\])+")
            if entries := list(filter(entry.fullmatch, self._series)):
                last = re.findall(r"\d+", entries[-1].removeprefix(name))
                shape = tuple(int(index) + 1 for index in last)
                return entries, shape if math.prod(shape) == len(entries) else (len(entries),)
            if matches := list(filter(pattern_expression(name).fullmatch, self._series)):
                return matches, (len(matches),)
        with reading(self._path):
            return [self._contents.find(name if isinstance(name, str) else int(name)).name], ()

    def _find_extremes(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        if start is not None or stop is not None:
            return super()._find_extremes(name, start, stop)
        # The extremes of a whole column need no times, which a file may lack or have in disorder.
        paths, shape = self._select(name)
        lowest, highest = np.empty((2, len(paths)))
        for k, path in enumerate(paths):
            values = self._in_si(path)[0]
            if values.ndim > 1:
                raise self._no_series(path, values.shape)
            if np.isnan(values).all():
                raise DataError(f"In {self._title}, {path!r} has no values.")
            lowest[k], highest[k] = np.nanmin(values), np.nanmax(values)
        return lowest.reshape(shape), highest.reshape(shape)

    def _beside_event(self, line: int, side: int) -> EventValues:
        saved = self._contents.events
        assert saved is not None
        time, entry = float(saved.table.times[line]), int(saved.lines.searchsorted(line))
        if line not in saved.lines[entry : entry + 1]:
            raise DataError(
                f"{self._title} holds the values before and after {len(saved.lines):,} of its "
                f"events, but not those at {time:.10g} s. Run the model again, and save fewer "
                "series."
            )
        return EventValues(self, time, saved.values[entry, side])

    def _saved_events(self, paths: Sequence[str]) -> SavedEvents | None:
        if (saved := self._contents.events) is None:
            return None
        times = saved.table.times[saved.lines, None]
        return saved._replace(values=self._event_series(paths, times, saved.values))

    def _event_series(self, paths: Sequence[str], times: Floats | float, stored: Floats) -> Floats:
        """Pick series along the last axis of values at events, and apply `units=` to them."""
        chosen = np.empty((*stored.shape[:-1], len(paths)))
        for k, path in enumerate(paths):
            column = self._contents.find(path)
            assert isinstance(column, ArrayColumn)
            position = self._positions[column.name]
            values = stored[..., position - 1] if position else np.asarray(times)
            chosen[..., k] = dataclasses.replace(column, values=values).in_si()[0]
        return chosen

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self._contents.columns)}

    def _no_series(self, path: str, shape: tuple[int, ...]) -> DataError:
        return DataError(f"In {self._title}, {path!r} is no series: its shape is {shape}.")

    def _in_si(self, path: str) -> tuple[Floats, str]:
        column = self._contents.find(path)
        if column in self._time:
            return self._t, "s"
        with reading(self._path):
            values, unit = column.in_si()
        return self._in_order(values), unit

    def _in_order(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[::-1] if self._is_reversed and values.shape[:1] == self._t.shape else values

    def _stacked(self, paths: Sequence[str]) -> Floats:
        arrays = [self._in_si(path)[0] for path in paths]
        if len({array.shape for array in arrays}) > 1:
            raise DataError(f"In {self._title}, {listing(paths)} differ in shape; ask for each.")
        return np.array(arrays)

    def _values(self, paths: Sequence[str]) -> Floats:
        for path in paths:
            if (shape := self._contents.find(path).shape) != self._t.shape:
                raise self._no_series(path, shape)
        return self._stacked(paths).reshape(len(paths), len(self._t))

    def _unit(self, path: str) -> str:
        column = self._contents.find(path)
        if column.kind is Kind.TEXT:
            return ""
        try:
            return self._in_si(path)[1]
        except DataError:  # an ambiguous unit is an error only for the values
            return column.unit

    def _origin(self, name: Any) -> Origin:
        columns = [self._contents.find(path) for path in self._select(name)[0]]
        origins = [Origin("s") if each in self._time else each.origin() for each in columns]
        return max(origins, key=lambda origin: bool(origin.unread))

    def _all_paths(self) -> list[str]:
        return [name for name, column in self._series.items() if column.shape == self._t.shape]


class EventValues(Mapping[Any, Any]):
    """A file's series on one side of an event: a number for a path, an array for a pattern."""

    def __init__(self, data: Dataset, t: float, stored: Floats) -> None:
        self.t = t
        self._data, self._stored = data, stored

    def __getitem__(self, name: Any) -> Any:
        paths, shape = self._data._select(name)
        return _plain(self._data._event_series(paths, self.t, self._stored).reshape(shape))

    def __contains__(self, name: Any) -> bool:
        return name in self._data

    def get(self, name: Any, default: Any = None) -> Any:
        """The value of a name, or the default if the file has no such name."""
        return default if name not in self._data else self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data.names)

    def __repr__(self) -> str:
        shown = [f"{path} = {self[path]:.7g}" for path in self._data._default_paths()]
        return f"<At t = {self.t:g} s: {listing(shown)}>"


def _falls(t: Floats) -> bool:
    return len(t) > 1 and t[0] > t[-1] and bool((t[1:] <= t[:-1]).all())


def read(
    path: str | os.PathLike[str],
    *,
    time: Key | None = None,
    units: Mapping[Any, str | None] | None = None,
    text: Key | Sequence[Key] = (),
    **options: Any,
) -> Dataset:
    """Open measured data (CSV, text, xlsx, MAT, npz, Modelica tables) or a saved result.

    `time` names the time column, and `units` overrides the header's units by column. `text` lists
    columns that are not numbers although most of their cells are. The other options are needed
    only where a file is ambiguous: `table`, `sheet`, `separator`, `decimal`, `encoding`,
    `header_line`, `day_first`, `missing` and `max_bytes`.
    """
    with reading(path):
        if not isinstance(units, Mapping | None):
            raise DataError("units= is a dict by column, such as {'T1': 'degC'}")
        contents = open_file(path, options_from(options), [*listed(time), *(units or {})])
        contents.set_units(units or {})
        for key in listed(text):
            contents.find(key).kind = Kind.TEXT
        for column in contents.columns:
            # A fault is reported now, not when its column happens to be used.
            if column.given_unit:
                column.in_si()
            elif isinstance(column, TextColumn) and column.kind is Kind.NUMBER:
                column.numbers()
        return Dataset(path, contents, time)
