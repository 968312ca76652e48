"""`ac.Experiment`: what was applied and what was measured, under which conditions."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, counted, did_you_mean, listing, warn
from acausal.core.units.quantities import (
    Origin,
    check_fit,
    check_origin,
    conversion,
    is_quantity,
    reconversion,
    to_si,
    unit_of,
)
from acausal.frontends.python.language.expressions import Array, Expression
from acausal.results.dataset import read
from acausal.results.series import Series
from acausal.tables.grids import numbers_with_gaps
from acausal.tables.interpolation import METHODS
from acausal.tables.table import Table, annotate_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Experiment:
    """One record of a test. Its arrays are in SI units, under the names that they were given.

    Args:
        t: The rising times of the samples.
        inputs: For each input its samples, whose gaps are bridged; or a number, block or table.
        measured: For each variable its samples, with NaN in the gaps. A test that is only planned
            has a list of names.
        sigma: The standard deviation of the noise: one for all or a dict by name, and each a number
            or one for each sample. What is not given is estimated from the residuals.
        method: How inputs go between samples, such as "linear" or "previous"; or a dict by name.
        initial, parameters: Its own conditions, as for `simulate`.
        estimate: Unknowns of this record alone, as for `fit`, such as "initial(tank.h)".
        units: A dict with the unit of samples that are not SI. The time is "t".
        start: When the initial conditions hold, if that is before the first sample.
        name: For reports.

    Each argument is kept as an attribute of the same name. `units` then has the SI units.
    """

    def __init__(
        self,
        t: Any,
        inputs: Mapping[Any, Any] | None = None,
        measured: Mapping[Any, Any] | Sequence[Any] | None = None,
        *,
        sigma: Any = None,
        method: str | Mapping[Any, str] = "linear",
        initial: Any = None,
        parameters: Mapping[Any, Any] | None = None,
        estimate: Any = None,
        units: Mapping[Any, str | None] | None = None,
        start: object = None,
        name: str = "",
    ) -> None:
        self.name, self.initial, self.estimate = str(name), initial, estimate
        self.parameters = dict(_checked_dict(parameters, "parameters"))
        self._is_planned = isinstance(measured, list | tuple | str | Expression | Array)
        if self._is_planned:
            names = measured if isinstance(measured, list | tuple) else [measured]
            measured = dict.fromkeys(names)
        inputs, measured = _checked_dict(inputs, "inputs"), _checked_dict(measured, "measured")
        self._given_units = _by_name(
            _checked_dict(units, "units"), [*inputs, *measured, "t"], "units"
        )
        self.units: dict[Any, str] = {}
        """The SI units of the samples, where they are known."""
        self._origins: dict[Any, Origin] = {}
        self.t = self._times(t)
        self.start = self._start(start)
        self.inputs = {key: self._input(key, value) for key, value in inputs.items()}
        self.measured = {key: self._measurement(key, value) for key, value in measured.items()}
        if not self.measured:
            raise DataError(f"{self._in}measured= names nothing. Give it {{path: samples}}.")
        by_name = _by_name(sigma, list(measured), "sigma").items()
        self.sigma = {key: self._sigma(key, value) for key, value in by_name if value is not None}
        self.method = dict.fromkeys(inputs, "linear") | _by_name(method, list(inputs), "method")
        for each in [each for each in self.method.values() if each not in METHODS]:
            raise DataError(
                f"{self._in}method={each!r} is unknown.{did_you_mean(str(each), METHODS)}"
            )
        self._sources: list[Series] = []
        self._fitted: list[dict[Any, Any]] = []
        """The estimates of the fits that have used it."""

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str] | Series,
        inputs: Mapping[Any, Any] | None = None,
        measured: Mapping[Any, Any] | None = None,
        *,
        between: tuple[object, object] | None = None,
        **options: Any,
    ) -> Self:
        """From a file, or what `ac.read` has made of one. A text in the dicts names a column.

        `between` keeps a stretch of time. The other options are those of `Experiment`, and those
        of `ac.read`, such as `time=` and `units=` by column.
        """
        own = {key: options.pop(key) for key in list(options) if key in _OWN_OPTIONS}
        if isinstance(path, Series) and options:
            raise DataError(
                f"The data have been read already, so {listing(list(options))} is late."
            )
        data = path if isinstance(path, Series) else read(path, **options)
        rows, units = _rows_between(data, between), {}
        origins: dict[Any, Origin] = {}

        def column(key: Any, value: Any) -> Any:
            if not isinstance(value, str) or (value not in data and unit_of(value)):
                return value
            values, origins[key] = data[value][..., rows], data._origin(value)
            units[key] = None if origins[key].unread else data.units[value] or None
            return values

        given = _checked_dict(inputs, "inputs"), _checked_dict(measured, "measured")
        inputs, measured = ({key: column(key, v) for key, v in each.items()} for each in given)
        made = cls(data.t[rows], inputs, measured, units=units, **{"name": data._title, **own})
        made._sources = [data]
        made._origins |= origins
        return made

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw the samples, and save that if asked."""
        from acausal.plotting.plots import plot_series
        from acausal.plotting.scales import Scale

        series = [(k, v) for k, v in [*self.inputs.items(), *self.measured.items()] if _has(v)]
        lines = [(key, line) for key, values in series for line in np.atleast_2d(values)]
        names, units = (
            [label(k) for k, _ in lines],
            [Scale(self.units.get(k, "")) for k, _ in lines],
        )
        return plot_series(self.t, floats([v for _, v in lines]), names, units, self.name, file)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        applied, seen = (listing(list(map(label, each))) for each in (self.inputs, self.measured))
        span = f"{counted(len(self.t), 'sample')} from {self.t[0]:g} to {self.t[-1]:g} s"
        return f"<Experiment{name}: {span}; {applied or 'no input'} → {seen}>"

    def _source(self, key: Any, values: Any) -> Any:
        """What drives this input. A sample that changes nothing would only cost a restart."""
        method = self.method[key]
        if not _has(values):
            return values
        is_needed = np.ones(len(values), dtype=bool)
        if method in ("linear", "previous"):
            changes = np.diff(values) != 0
            is_needed[1:-1] = changes[:-1] | (changes[1:] & (method == "linear"))
        t, units = self.t[is_needed], ("s", self.units.get(key))
        table = Table(t, values[is_needed], method, "hold", units=units, name=label(key))
        annotate_table(table, origins=(Origin("s"), self._origins.get(key, Origin())))
        return table

    def _read_for(self, key: Any, samples: Floats, unit: str | None, is_difference: bool) -> Floats:
        """Return measured samples as the declaration of their variable reads them."""
        origin = self._origins.get(key, Origin())
        if own := self.units.get(key):
            check_fit(own, unit)
        if origin.unit and (other := reconversion(origin.unit, unit, is_difference)):
            size, zero = conversion(origin.unit, None)
            if other[0] == size or key not in self.sigma:  # a sigma may be in either reading
                return (samples - zero) / size * other[0] + other[1]
        check_origin(origin, unit)
        return samples

    @property
    def _in(self) -> str:
        return f"In the experiment {self.name!r}, " if self.name else "In the experiment, "

    def _numbers(self, key: Any, given: Any, what: str) -> Floats:
        try:
            values, unit, origin = numbers_with_gaps(given, self._given_units.get(key), what)
        except DataError as error:
            raise DataError(f"{self._in}{error}.") from None
        if unit:
            self.units[key], self._origins[key] = unit, origin
        for at in np.argwhere(np.isinf(np.atleast_1d(values)))[:1]:
            raise DataError(
                f"{self._in}{what} are infinite at index {at[-1]}. Mark a gap with NaN."
            )
        return values

    def _times(self, given: Any) -> Floats:
        t = self._numbers("t", given, "the times")
        if (unit := self.units.pop("t", "s")) != "s":
            raise DataError(f"{self._in}the times are in {unit}, which is no unit of time.")
        if t.ndim != 1 or len(t) < 2:
            raise DataError(
                f"{self._in}t must be a list of at least 2 times, not of shape {t.shape}."
            )
        for k in np.flatnonzero(np.isnan(t))[:1]:
            raise DataError(f"{self._in}the time at index {k} is NaN. Leave that sample out.")
        for k in np.flatnonzero(np.diff(t) <= 0)[:1]:
            raise DataError(
                f"{self._in}the times must be in strictly increasing order, but {t[k + 1]:.10g} s "
                f"at index {k + 1} follows {t[k]:.10g} s. Sort the samples and drop repeated ones, "
                "or make each run an experiment of its own."
            )
        return t

    def _start(self, given: object) -> float:
        start = float(self.t[0]) if given is None else to_si(given, "s")
        if not start <= self.t[0]:
            raise DataError(
                f"{self._in}start={given!r} lies after the first sample, {self.t[0]:g} s."
            )
        return start

    def _samples(self, key: Any, given: Any) -> Floats:
        values = self._numbers(key, given, f"the samples of {label(key)}")
        if values.shape == (len(self.t), 1):
            values = values[:, 0]
        if values.shape[-1:] != self.t.shape:
            found = (
                counted(len(values), "sample") if values.ndim == 1 else f"the shape {values.shape}"
            )
            raise DataError(
                f"{self._in}{label(key)} has {found}, but t has {len(self.t):,}. Their lengths "
                "must be the same; mark a missing sample with NaN."
            )
        if np.isnan(values).all():
            raise DataError(f"{self._in}{label(key)} has no sample that is a number.")
        return values

    def _input(self, key: Any, given: Any) -> Any:
        if not _is_sampled(given):
            return given
        values = self._samples(key, given)
        if values.ndim > 1:
            raise DataError(f"{self._in}give each entry of {label(key)} its own samples.")
        if (is_gap := np.isnan(values)).any():
            self._bridge(key, values, is_gap)
        return values

    def _bridge(self, key: Any, values: Floats, is_gap: Any) -> None:
        values[is_gap] = np.interp(self.t[is_gap], self.t[~is_gap], values[~is_gap])
        warn(
            f"{self._in}the input {label(key)} has gaps: {counted(is_gap.sum(), 'sample')} from "
            f"t = {self.t[is_gap][0]:g} s on. They are bridged by straight lines."
        )

    def _measurement(self, key: Any, given: Any) -> Any:
        return None if self._is_planned else self._samples(key, given)

    def _sigma(self, key: Any, given: Any) -> Floats:
        """It is a difference, so 0.5 degC is 0.5 K."""
        what = f"sigma of {label(key)}"
        try:
            listed = [given] if isinstance(given, str) else given
            sigma, unit, origin = numbers_with_gaps(listed, None, what, is_difference=True)
            if unit:
                check_fit(origin.unit, self.units.setdefault(key, unit))
        except (DataError, ModelError) as error:
            raise DataError(f"{self._in}sigma= does not suit {label(key)}: {error}.") from None
        if sigma.shape[-1:] not in ((), (1,), self.t.shape):
            raise DataError(
                f"{self._in}{what} has {sigma.shape[-1]:,} values, but t has {len(self.t):,}. "
                "Their lengths must be the same."
            )
        is_gap = False if self._is_planned else np.isnan(self.measured[key])
        if not (((sigma > 0) & (sigma < np.inf)) | is_gap).all():
            raise DataError(f"{self._in}{what} must be a finite number above 0.")
        return sigma


_OWN_OPTIONS = "sigma", "method", "initial", "parameters", "estimate", "start", "name"


def label(key: Any) -> str:
    return key if isinstance(key, str) else repr(key)


def experiments_of(given: Any, which: str = "experiments") -> list[Experiment]:
    """One, or a list of them."""
    experiments = list(given) if isinstance(given, list | tuple) else [given]
    if not experiments or not all(isinstance(each, Experiment) for each in experiments):
        raise ModelError(f"{which} must be a list of one or more ac.Experiment.")
    return experiments


def measured_experiments(given: Any, which: str = "experiments") -> list[Experiment]:
    experiments = experiments_of(given, which)
    for each in [each for each in experiments if each._is_planned]:
        raise DataError(f"{each._in}measured= has only names. Give it {{path: samples}}.")
    return experiments


def _has(values: Any) -> bool:
    return type(values) is np.ndarray


def _is_sampled(given: Any) -> bool:
    if isinstance(given, Expression | Array | Table | str):
        return False
    given = given.magnitude if is_quantity(given) else given
    return isinstance(given, list | tuple | range) or len(getattr(given, "shape", ())) > 0


def _checked_dict(given: Any, which: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise DataError(f"In the experiment, {which}= takes a dict by name, such as 'rotor.w'.")
    return given or {}


def _by_name(given: Any, keys: list[Any], which: str) -> dict[Any, Any]:
    """One value stands for all names."""
    known = dict.fromkeys(keys, given)
    if not isinstance(given, Mapping):
        return known
    for key in [key for key in given if key not in known]:
        raise DataError(
            f"In the experiment, {which}= names {label(key)!r}, which it does not have in that "
            f"form.{did_you_mean(label(key), map(label, known))}"
        )
    return dict(given)


def _rows_between(data: Series, between: tuple[object, object] | None) -> Any:
    if between is None:
        return slice(None)
    first, last = between
    low = -np.inf if first is None else to_si(first, "s")
    high = np.inf if last is None else to_si(last, "s")
    if (rows := (data.t >= low) & (data.t <= high)).sum() < 2:
        raise DataError(
            f"between={between!r} leaves fewer than 2 samples of {data._title}, which goes from "
            f"{data.t[0]:g} to {data.t[-1]:g} s."
        )
    return rows
