"""Named series over one time axis, with their plots and files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.cards import Shown
from acausal.core.errors import (
    AcausalError,
    DataError,
    ModelError,
    counted,
    import_optional,
    listing,
)
from acausal.core.name_matching import flatten_names
from acausal.core.units.quantities import Origin
from acausal.io import result_files as formats
from acausal.io.pages import check_units_suit, is_page, write_page
from acausal.io.result_files import Provenance
from acausal.io.saved_events import SavedEvents
from acausal.plotting.plots import Figure, File, plot_series
from acausal.plotting.scales import Units, UnitSource, choose_scales
from acausal.results.statistics import Statistics, cut_window, estimate_rounding, integrate_lines

if TYPE_CHECKING:
    import pandas


class Series(Statistics, Shown):
    """The base class of results and data files. `series[path]` is an array over `t`.

    A subclass overrides the protected methods. Other code reaches them through `SeriesAccess`.
    """

    _t: Floats
    _is_si = True
    """True if a series without a unit is known to be in SI too."""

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
        """The record of what the series were made from."""
        raise NotImplementedError

    def _values(self, paths: Sequence[str]) -> Floats:
        """Return a row of values for each path."""
        raise NotImplementedError

    def _unit(self, path: str) -> str:
        raise NotImplementedError

    def _origin(self, name: Any) -> Origin:
        """Return the unit in which the series of this name were written."""
        return Origin(self.units[name])

    def _is_difference(self, path: str) -> bool | None:
        """Return whether a series in K is a difference of temperatures, or None if unknown."""
        return None

    def _saved_events(self, paths: Sequence[str]) -> SavedEvents | None:
        """Return the events for a file that holds these series."""
        return None

    def _input_files(self) -> list[str]:
        """Return the paths of the files that these series were computed from."""
        return []

    def _span(self) -> tuple[float, float]:
        t = self._t[np.isfinite(self._t)]
        if len(t) == 0:
            raise self._error(f"{self._title} is empty: it has no times.")
        return float(t.min()), float(t.max())

    def _extremes(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        lowest, highest = np.empty((2, len(paths)))
        for k, (t, y) in enumerate(self._read_samples(paths)):
            if stop < t[0] or t[-1] < start:
                raise self._make_range_error(paths[k], t)
            inside = cut_window(t, y, start, stop)[1]
            lowest[k], highest[k] = inside.min(), inside.max()
        return lowest, highest

    def _integrals(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        of_value, of_square = np.empty((2, len(paths)))
        rounding = estimate_rounding(start, stop)
        for k, (t, y) in enumerate(self._read_samples(paths)):
            if start < t[0] - rounding or t[-1] + rounding < stop:
                raise self._make_range_error(paths[k], t)
            window = cut_window(t, y, start, stop)
            of_value[k], of_square[k] = integrate_lines(*window)
        return of_value, of_square

    def _ipython_key_completions_(self) -> list[str]:
        return self.names

    def __getitem__(self, name: Any) -> Floats:
        """Return one series, or a row for each entry of a vector or pattern (`cell[*].T`)."""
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
        """The SI unit of each series. It is empty where none is declared."""
        return _UnitMap(self)

    def plot(self, *names: Any, file: File = None, units: Units = None) -> Figure:
        """Plot series over time, with one pair of axes for each unit, and save that if asked.

        `units` is a dict by path or pattern, such as `{"copper.T": "degC", "time": "min"}`, or a
        list such as `["degC", "rpm"]`, each of which applies to all that it fits.
        """
        # As text, a file that lacks its file= gets the error that says so.
        texts = [os.fspath(name) if isinstance(name, os.PathLike) else name for name in names]
        paths = self._paths(texts) if names else self._default_paths()
        values, source = self._values(paths), SeriesAccess(self).unit_source
        time, scales = choose_scales(source, paths, units, values.__getitem__)
        return plot_series(self._t, values, paths, scales, self._title, file, time)

    def to_pandas(self, *names: Any) -> pandas.DataFrame:
        """Return the given series, or all, indexed by time. Units are in `attrs["units"]`."""
        pd = import_optional("pandas", "pandas", "to_pandas")
        paths = self._paths(names) if names else self._all_paths()
        index = pd.Index(self.t, name="time")
        frame: pandas.DataFrame = pd.DataFrame(self._values(paths).T, index=index, columns=paths)
        frame.attrs["units"] = {path: self._unit(path) for path in paths}
        return frame

    def save(
        self,
        path: str | os.PathLike[str],
        *names: Any,
        units: Units = None,
        format: Literal["modelica"] | None = None,
    ) -> None:
        """Write the given series, or all, as `.csv`, `.npz` or `.mat`, which `ac.read` opens.

        The file holds the events too; for a `.csv` they are in a metadata file beside it.
        A name that ends in `.html` gives a report: one page for a browser, which works offline.
        Only that takes `units`, as `plot` does. `format="modelica"` writes a `.mat` file in the
        result format of Dymola and OpenModelica, without events and provenance.
        """
        formats.check_format(path, format)
        formats.check_writable(path)
        formats.check_is_no_input(path, self._input_files())
        check_units_suit(path, units)
        if is_page(path):
            write_page(self, path, units, self._paths(names) if names else None)
            return
        paths = self._paths(names) if names else self._all_paths()
        columns = formats.SavedRun(
            self._t, paths, list(map(self._unit, paths)), self._values(paths)
        )
        if format:
            formats.write_trajectories(path, columns)
        else:
            events = self._saved_events(paths)
            formats.write(path, columns._replace(provenance=self.provenance, events=events))

    def _read_samples(self, paths: Sequence[str]) -> Iterator[tuple[Floats, Floats]]:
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

    def _make_range_error(self, path: str, t: Floats) -> AcausalError:
        return self._error(
            f"In {self._title}, {path!r} has values only from {t[0]:.15g} to {t[-1]:.15g} s. "
            "Give start= and stop= within these times."
        )

    def _paths(self, names: Sequence[Any]) -> list[str]:
        """Return the distinct paths that names, patterns and lists of them stand for."""
        paths = (path for name in flatten_names(names) for path in self._select(name)[0])
        return list(dict.fromkeys(paths))

    def _all_paths(self) -> list[str]:
        """Return the paths to save if the user names none."""
        return self.names

    def _default_paths(self) -> list[str]:
        """Return the few paths to show if the user names none."""
        return self._all_paths()[:12]


class SeriesAccess:
    """The interface of a Series for the rest of the engine: `SeriesAccess(result).title`.

    It is a separate object so that users do not see these members on their results. Each member
    stands for the protected member of Series that documents it.
    """

    def __init__(self, series: Series) -> None:
        self._series = series
        self.title = series._title
        self.select, self.expand_names = series._select, series._paths
        self.all_paths, self.default_paths = series._all_paths, series._default_paths
        self.values, self.unit = series._values, series._unit
        self.origin, self.is_difference = series._origin, series._is_difference
        self.span, self.extremes, self.integrals = series._span, series._extremes, series._integrals
        self.unit_source = UnitSource(self.unit, self.select, self.is_difference, series._is_si)

    @property
    def t(self) -> Floats:
        """The times, not copied. Do not change them."""
        return self._series._t


class _PathMap(Mapping[Any, Any]):
    """A mapping whose keys are the paths of a Series. It also accepts patterns."""

    def __init__(self, series: Series) -> None:
        self._series = series

    def __contains__(self, name: Any) -> bool:
        return name in self._series

    def __iter__(self) -> Iterator[str]:
        return iter(self._series)

    def __len__(self) -> int:
        return len(self._series.names)

    def _ipython_key_completions_(self) -> list[str]:
        return self._series._ipython_key_completions_()


class _UnitMap(_PathMap):
    def __getitem__(self, name: Any) -> str:
        return self._series._unit(self._series._select(name)[0][0])

    def __repr__(self) -> str:
        return repr(dict(self))


class ValuesAtTime(_PathMap):
    """The values of some series at one time `t`: a number for a path, an array for a pattern."""

    def __init__(self, series: Series, t: float) -> None:
        super().__init__(series)
        self.t = t

    def get(self, name: Any, default: Any = None) -> Any:
        """Return the value of a name, or the default if there is no such name."""
        return default if name not in self._series else self[name]

    def __repr__(self) -> str:
        shown = [f"{path} = {self[path]:.7g}" for path in self._series._default_paths()]
        return f"<At t = {self.t:g} s: {listing(shown)}>"
