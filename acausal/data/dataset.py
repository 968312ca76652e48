"""Named series over one time axis."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acausal.arrays import Floats
from acausal.data import formats
from acausal.data.patterns import pattern_expression
from acausal.errors import DataError, ModelError, did_you_mean

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Series:
    """What results and files have in common. `series[path]` is an array over `t`."""

    t: Floats
    _title = ""

    @property
    def names(self) -> list[str]:
        """The paths of all the series."""
        raise NotImplementedError

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        """The paths that a name stands for, and the shape in which they are stacked."""
        raise NotImplementedError

    def _values(self, paths: Sequence[str]) -> Floats:
        """A line for each path."""
        raise NotImplementedError

    def _unit(self, path: str) -> str:
        raise NotImplementedError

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

    def plot(self, *names: Any, file: str | os.PathLike[str] | None = None) -> Figure:
        """Plot series over time, with one pair of axes for each unit, and save that if asked."""
        from acausal.report.plots import plot_series

        paths = self._paths(names) if names else self._default_paths()
        units = [self._unit(path) for path in paths]
        return plot_series(self.t, self._values(paths), paths, units, self._title, file)

    def to_pandas(self, *names: Any) -> pandas.DataFrame:
        """A table indexed by time, of the given series or all. Units are in `attrs["units"]`."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: pip install pandas") from error
        paths = self._paths(names) if names else self.names
        index = pandas.Index(self.t, name="time")
        frame = pandas.DataFrame(self._values(paths).T, index=index, columns=paths)
        frame.attrs["units"] = {path: self._unit(path) for path in paths}
        return frame

    def save(self, path: str | os.PathLike[str], *names: Any) -> None:
        """Write the given series, or all, as `.csv`, `.npz` or `.mat`. `ac.read` opens the file."""
        formats.check_writable(path)
        paths = self._paths(names) if names else self.names
        units = [self._unit(name) for name in paths]
        formats.write(path, formats.Columns(self.t, paths, units, self._values(paths)))

    def _paths(self, names: Sequence[Any]) -> list[str]:
        given = [n for name in names for n in (name if isinstance(name, list | tuple) else [name])]
        return list(dict.fromkeys(path for name in given for path in self._select(name)[0]))

    def _default_paths(self) -> list[str]:
        return self.names[:12]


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


class Dataset(Series):
    """The contents of a file."""

    def __init__(self, columns: formats.Columns, title: str) -> None:
        self.t = columns.t
        self._columns = columns
        self._title = title
        self._line_of = {name: line for line, name in enumerate(columns.names)}

    @property
    def names(self) -> list[str]:
        return list(self._line_of)

    def __repr__(self) -> str:
        return f"<Dataset {self._title!r}: {len(self._line_of):,} series at {len(self.t):,} times>"

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        if not isinstance(name, str):
            raise DataError(f"A file knows its series by path, such as 'rotor.w', not {name!r}.")
        if name in self._line_of:
            return [name], ()
        entry = re.compile(re.escape(name) + r"(\[\d+\])+")
        if entries := list(filter(entry.fullmatch, self._line_of)):
            last = re.findall(r"\d+", entries[-1].removeprefix(name))
            shape = tuple(int(index) + 1 for index in last)
            return entries, shape if math.prod(shape) == len(entries) else (len(entries),)
        matches = list(filter(pattern_expression(name).fullmatch, self._line_of))
        if not matches:
            hint = did_you_mean(name, self.names[:5_000])
            raise DataError(f"{self._title} has no series {name!r}.{hint}")
        return matches, (len(matches),)

    def _values(self, paths: Sequence[str]) -> Floats:
        return self._columns.values.take([self._line_of[path] for path in paths], axis=0)

    def _unit(self, path: str) -> str:
        return self._columns.units[self._line_of[path]]


def read(path: str | os.PathLike[str]) -> Dataset:
    """Open a file that `Result.save` wrote."""
    return Dataset(formats.read(path), os.path.basename(path))
