"""Named series over one time axis."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from acausal.arrays import Floats
from acausal.data import formats
from acausal.data.cards import Card, Listing, Shown, extent, unit_text
from acausal.data.files import timeline
from acausal.data.files.cells import Kind
from acausal.data.files.columns import Contents, TextColumn
from acausal.data.files.opening import open_file
from acausal.data.files.options import Key, listed, options_from
from acausal.data.files.problems import reading
from acausal.data.patterns import pattern_expression
from acausal.data.plotting import explaining_files
from acausal.data.provenance import Provenance
from acausal.errors import DataError, ModelError, counted, listing

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Units = Mapping[Any, str] | Sequence[str] | None
"""Those in which to show series."""


class Series(Shown):
    """What results and files have in common. `series[path]` is an array over `t`."""

    t: Floats
    _title = ""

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

    def _is_difference(self, path: str) -> bool | None:
        """Whether a series in K is a difference of temperatures, if that is known."""
        return None

    def _ipython_key_completions_(self) -> list[str]:
        return self.names

    def __getitem__(self, name: Any) -> Floats:
        """One series, or a row for each entry of a vector or match of a pattern (`cell[*].T`)."""
        paths, shape = self._select(name)
        return self._values(paths).reshape(*shape, len(self.t))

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

        A name that ends in `.html` gives a report: one page for a browser, which works offline.
        Only that takes `units`, as `plot` does.
        """
        formats.check_writable(path)
        formats.check_units_suit(path, units)
        if formats.is_page(path):
            from acausal.report.page import save_series

            save_series(self, path, self._paths(names) if names else None, units)
            return
        paths = self._paths(names) if names else self._all_paths()
        own = [self._unit(name) for name in paths]
        columns = formats.Columns(self.t, paths, own, self._values(paths), self.provenance)
        formats.write(path, columns)

    def _paths(self, names: Sequence[Any]) -> list[str]:
        given = [n for name in names for n in (name if isinstance(name, list | tuple) else [name])]
        return list(dict.fromkeys(path for name in given for path in self._select(name)[0]))

    def _all_paths(self) -> list[str]:
        return self.names

    def _default_paths(self) -> list[str]:
        return self._all_paths()[:12]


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

    def __init__(self, path: str | os.PathLike[str], contents: Contents, time: Key | None) -> None:
        self._path = os.fspath(path)
        self._title = os.path.basename(path)
        self._contents = contents
        self.sha256 = contents.sha256
        """Of the file's bytes at the time they were read, in hex."""
        self._time = timeline.time_columns(contents, time)
        self._t = timeline.seconds(self._time) if self._time else None
        self._is_reversed = self._t is not None and _falls(self._t)
        if self._t is not None and self._is_reversed:
            self._t = self._t[::-1].copy()
        self._series = {
            column.name: column
            for column in contents.columns
            if column not in self._time and column.kind is not Kind.TEXT
            if column.title or column.kind is not Kind.BLANK
        }

    @property
    def t(self) -> Floats:  # type: ignore[override]
        """The time of each row, in seconds."""
        if self._t is None:
            raise DataError(
                f"{self._title} has no column that is clearly the time. Name one with "
                f"ac.read(..., time=), or give its position. There is: {self._contents.choices()}."
            )
        return self._t

    @property
    def names(self) -> list[str]:
        """The series of numbers, without the time."""
        return list(self._series)

    @property
    def provenance(self) -> Provenance | None:
        """That of the result which was saved here; None for the files of other programs."""
        return self._contents.provenance

    def text(self, name: Key) -> NDArray[np.str_]:
        """The cells of a column as they are written."""
        with reading(self._path):
            return self._in_order(np.array(self._contents.find(name).texts()))

    def __getitem__(self, name: Any) -> Floats:
        paths, shape = self._select(name)
        values = self._stacked(paths)
        return values.reshape((*shape, *values.shape[1:]))

    def __repr__(self) -> str:
        times = "" if self._t is None else f" at {len(self._t):,} times"
        names = f": {listing(self.names)}" * bool(self._series)
        return f"<Dataset {self._title!r}: {len(self._series):,} series{times}{names}>"

    def _card(self) -> Card:
        span = (
            "" if self._t is None or not len(self._t) else f", {self._t[0]:g} to {self._t[-1]:g} s"
        )
        times = "" if self._t is None else f" at {counted(len(self._t), 'time')}{span}"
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

    def _in_si(self, path: str) -> tuple[Floats, str]:
        column = self._contents.find(path)
        if column in self._time:
            return self.t, "s"
        with reading(self._path):
            values, unit = column.in_si()
        return self._in_order(values), unit

    def _in_order(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[::-1] if self._is_reversed and values.shape[:1] == self.t.shape else values

    def _stacked(self, paths: Sequence[str]) -> Floats:
        arrays = [self._in_si(path)[0] for path in paths]
        if len({array.shape for array in arrays}) > 1:
            raise DataError(f"In {self._title}, {listing(paths)} differ in shape; ask for each.")
        return np.array(arrays)

    def _values(self, paths: Sequence[str]) -> Floats:
        for path in paths:
            if (shape := self._contents.find(path).shape) != self.t.shape:
                raise DataError(f"In {self._title}, {path!r} is no series: its shape is {shape}.")
        return self._stacked(paths).reshape(len(paths), len(self.t))

    def _unit(self, path: str) -> str:
        column = self._contents.find(path)
        if column.kind is Kind.TEXT:
            return ""
        try:
            return self._in_si(path)[1]
        except DataError:  # an ambiguous unit is an error only for the values
            return column.unit

    def _all_paths(self) -> list[str]:
        return [name for name, column in self._series.items() if column.shape == self.t.shape]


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
