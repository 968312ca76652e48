"""`ac.Experiment`: the inputs, measurements and conditions of one test."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeGuard

import numpy as np

from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, counted, did_you_mean, listing, warn
from acausal.core.units import quantities
from acausal.core.units.quantities import Origin, check_fit, is_quantity, to_si
from acausal.frontends.python.language.expressions import Array, Expression
from acausal.plotting.plots import Figure, File, plot_series
from acausal.plotting.scales import Scale
from acausal.results.dataset import Dataset, read
from acausal.results.series import Series, SeriesAccess
from acausal.tables.grids import numbers_with_gaps
from acausal.tables.interpolation import METHODS
from acausal.tables.table import Table, annotate_table

_OWN_OPTIONS = "sigma", "method", "initial", "parameters", "estimate", "start", "name"


class Experiment:
    """One record of a test. Its arrays are in SI units, under the names that you gave them.

    Each argument is kept as an attribute of the same name. `units` then holds the SI units.

    Args:
        t: The strictly increasing times of the samples.
        inputs: For each input, its samples, a number, a block or a table. Gaps are interpolated.
        measured: For each variable, its samples, with NaN in the gaps. For a test that is only
            planned, give a list of names.
        sigma: The standard deviation of the noise, for all outputs or in a dict by name. Each is a
            number, or one for each sample. If it is missing, it is estimated from the residuals.
        method: The interpolation of inputs, such as "linear" or "previous"; or a dict by name.
        initial: The initial conditions of this test, as for `simulate`.
        parameters: The parameters of this test. They override those of a fit, and its estimates.
        estimate: Unknowns of this record alone, as for `fit`, such as "initial(tank.h)".
        units: A dict with the unit of samples that are not SI. The time is "t".
        start: The time of the initial conditions, if that is before the first sample.
        name: The name in reports.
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
        self.parameters = _check_dict(parameters, "parameters")
        if has_only_names := isinstance(measured, list | tuple | str | Expression | Array):
            measured = dict.fromkeys(measured if isinstance(measured, list | tuple) else [measured])
        inputs, measured = _check_dict(inputs, "inputs"), _check_dict(measured, "measured")
        self._given_units = _spread(_check_dict(units, "units"), [*inputs, *measured, "t"], "units")
        self.units: dict[Any, str] = {}
        self._origins: dict[Any, Origin] = {}
        self._file_hashes: dict[str, str] = {}
        self.t = self._read_times(t)
        self.start = float(self.t[0]) if start is None else to_si(start, "s")
        if not self.start <= self.t[0]:
            raise make_error(self, f"start={start!r} lies after the first sample, {self.t[0]:g} s.")
        self.inputs = {key: self._read_input(key, value) for key, value in inputs.items()}
        self.measured: dict[Any, Any] = measured
        if not has_only_names:
            self.measured = {key: self._read_samples(key, value) for key, value in measured.items()}
        if not measured:
            raise make_error(self, "measured= names nothing. Give it {path: samples}.")
        sigmas = _spread(sigma, list(measured), "sigma").items()
        self.sigma = {key: self._read_sigma(key, each) for key, each in sigmas if each is not None}
        self.method = dict.fromkeys(inputs, "linear") | _spread(method, list(inputs), "method")
        for each in self.method.values():
            if each not in METHODS:
                hint = did_you_mean(str(each), METHODS)
                raise make_error(self, f"method={each!r} is unknown.{hint}")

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
        """Make an experiment from a file, or from the result of `ac.read`.

        A string in `inputs` or `measured` names a column. `between` keeps a stretch of time. The
        other options are those of `Experiment` and of `ac.read`, such as `time=` and `units=`.
        """
        own = {key: options.pop(key) for key in _OWN_OPTIONS if key in options}
        if isinstance(path, Series) and options:
            late = listing(list(options))
            raise DataError(f"The data have been read already, so {late} is late.")
        data = path if isinstance(path, Series) else read(path, **options)
        access, rows = SeriesAccess(data), _select_rows(data, between)
        units: dict[Any, str | None] = {}
        origins: dict[Any, Origin] = {}

        def read_column(key: Any, value: Any) -> Any:
            if not isinstance(value, str) or (value not in data and quantities.unit_of(value)):
                return value
            values, origins[key] = data[value][..., rows], access.origin(value)
            units[key] = None if origins[key].unread else data.units[value] or None
            return values

        given = _check_dict(inputs, "inputs"), _check_dict(measured, "measured")
        inputs, measured = ({k: read_column(k, v) for k, v in each.items()} for each in given)
        made = cls(data.t[rows], inputs, measured, units=units, **{"name": access.title, **own})
        made._origins |= origins
        made._file_hashes = {access.title: data.sha256} if isinstance(data, Dataset) else {}
        return made

    def plot(self, *, file: File = None) -> Figure:
        """Plot the samples, and save the plot if a file is given."""
        series = [*self.inputs.items(), *self.measured.items()]
        lines = [(k, line) for k, v in series if is_samples(v) for line in np.atleast_2d(v)]
        names = [format_key(key) for key, _ in lines]
        scales = [Scale(self.units.get(key, "")) for key, _ in lines]
        return plot_series(self.t, floats([v for _, v in lines]), names, scales, self.name, file)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        applied, seen = (listing([*map(format_key, each)]) for each in (self.inputs, self.measured))
        span = f"{counted(len(self.t), 'sample')} from {self.t[0]:g} to {self.t[-1]:g} s"
        return f"<Experiment{name}: {span}; {applied or 'no input'} → {seen}>"

    def _read_numbers(self, key: Any, given: Any, what: str) -> Floats:
        """Convert an array to SI, and record its unit."""
        try:
            values, unit, origin = numbers_with_gaps(given, self._given_units.get(key), what)
        except DataError as error:
            raise make_error(self, f"{error}.") from None
        if unit:
            self.units[key], self._origins[key] = unit, origin
        if np.isinf(values).any():
            index = np.argwhere(np.isinf(np.atleast_1d(values)))[0, -1]
            raise make_error(self, f"{what} are infinite at index {index}. Mark a gap with NaN.")
        return values

    def _read_times(self, given: Any) -> Floats:
        t = self._read_numbers("t", given, "the times")
        if (unit := self.units.pop("t", "s")) != "s":
            raise make_error(self, f"the times are in {unit}, which is no unit of time.")
        if t.ndim != 1 or len(t) < 2:
            raise make_error(self, f"t must be a list of at least 2 times, not of shape {t.shape}.")
        if np.isnan(t).any():
            k = np.isnan(t).argmax()
            raise make_error(self, f"the time at index {k} is NaN. Leave that sample out.")
        if (np.diff(t) <= 0).any():
            k = (np.diff(t) <= 0).argmax()
            raise make_error(
                self,
                f"the times must be in strictly increasing order, but {t[k + 1]:.10g} s at index "
                f"{k + 1} follows {t[k]:.10g} s. Sort the samples and drop repeated ones, or make "
                "each run an experiment of its own.",
            )
        return t

    def _read_samples(self, key: Any, given: Any) -> Floats:
        values = self._read_numbers(key, given, f"the samples of {format_key(key)}")
        if values.shape == (len(self.t), 1):
            values = values[:, 0]
        if values.shape[-1:] != self.t.shape:
            has = (
                counted(len(values), "sample") if values.ndim == 1 else f"the shape {values.shape}"
            )
            raise make_error(
                self,
                f"{format_key(key)} has {has}, but t has {len(self.t):,}. Their lengths must be "
                "the same; mark a missing sample with NaN.",
            )
        if np.isnan(values).all():
            raise make_error(self, f"{format_key(key)} has no sample that is a number.")
        return values

    def _read_input(self, key: Any, given: Any) -> Any:
        """Return an input's samples without gaps. Any other source is returned as it is."""
        if not _is_sequence(given):
            return given
        values = self._read_samples(key, given)
        if values.ndim > 1:
            raise make_error(self, f"give each entry of {format_key(key)} its own samples.")
        if (is_gap := np.isnan(values)).any():
            values[is_gap] = np.interp(self.t[is_gap], self.t[~is_gap], values[~is_gap])
            gaps = f"{counted(is_gap.sum(), 'sample')} from t = {self.t[is_gap][0]:g} s on"
            text = f"the input {format_key(key)} has gaps: {gaps}"
            warn(f"{make_error(self, text)}. They are bridged by straight lines.")
        return values

    def _read_sigma(self, key: Any, given: Any) -> Floats:
        """Convert a standard deviation to SI. It is a difference, so 0.5 degC is 0.5 K."""
        what = f"sigma of {format_key(key)}"
        try:
            listed = [given] if isinstance(given, str) else given
            sigma, unit, origin = numbers_with_gaps(listed, None, what, is_difference=True)
            if unit:
                check_fit(origin.unit, self.units.setdefault(key, unit))
        except (DataError, ModelError) as error:
            raise make_error(self, f"sigma= does not suit {format_key(key)}: {error}.") from None
        if sigma.shape[-1:] not in ((), (1,), self.t.shape):
            counts = f"{what} has {sigma.shape[-1]:,} values, but t has {len(self.t):,}"
            raise make_error(self, f"{counts}. Their lengths must be the same.")
        is_gap = False if is_planned(self) else np.isnan(self.measured[key])
        if not (((sigma > 0) & (sigma < np.inf)) | is_gap).all():
            raise make_error(self, f"{what} must be a finite number above 0.")
        return sigma


def format_key(key: Any) -> str:
    return key if isinstance(key, str) else repr(key)


def is_samples(values: Any) -> TypeGuard[Floats]:
    return type(values) is np.ndarray


def is_planned(experiment: Experiment) -> bool:
    """Return whether the experiment only names its outputs, without samples."""
    return any(values is None for values in experiment.measured.values())


def make_error(experiment: Experiment, text: str) -> DataError:
    """Return an error whose message begins with the name of the experiment."""
    name = f" {experiment.name!r}" if experiment.name else ""
    return DataError(f"In the experiment{name}, {text}")


def list_experiments(
    given: Any, which: str = "experiments", planned: bool = False
) -> list[Experiment]:
    """Return one or several experiments as a list. They need samples, unless `planned` is set."""
    experiments = list(given) if isinstance(given, list | tuple) else [given]
    if not experiments or not all(isinstance(each, Experiment) for each in experiments):
        raise ModelError(f"{which} must be a list of one or more ac.Experiment.")
    for each in experiments:
        if is_planned(each) and not planned:
            raise make_error(each, "measured= has only names. Give it {path: samples}.")
    return experiments


def get_file_hashes(experiment: Experiment) -> dict[str, str]:
    """Return the SHA-256 of the file that the experiment was read from, by the file's name."""
    return dict(experiment._file_hashes)


def make_input_source(experiment: Experiment, key: Any, values: Any) -> Any:
    """Return the source that drives an input. Samples become a table of time."""
    if not is_samples(values):
        return values
    method, is_needed = experiment.method[key], np.ones(len(values), dtype=bool)
    if method in ("linear", "previous"):  # a sample that changes nothing would cost a restart
        changes = np.diff(values) != 0
        is_needed[1:-1] = changes[:-1] | (changes[1:] & (method == "linear"))
    t, units = experiment.t[is_needed], ("s", experiment.units.get(key))
    table = Table(t, values[is_needed], method, "hold", units=units, name=format_key(key))
    annotate_table(table, origins=(Origin("s"), experiment._origins.get(key, Origin())))
    return table


def convert_measurement(
    experiment: Experiment, key: Any, samples: Floats, unit: str | None, is_difference: bool
) -> Floats:
    """Check samples against their variable's declaration, which may reinterpret their unit."""
    origin = experiment._origins.get(key, Origin())
    if own := experiment.units.get(key):
        check_fit(own, unit)
    if origin.unit and (other := quantities.find_reconversion(origin.unit, unit, is_difference)):
        size, zero = quantities.conversion(origin.unit, None)
        if other[0] == size or key not in experiment.sigma:  # a sigma could be in either size
            return (samples - zero) / size * other[0] + other[1]
    quantities.check_origin(origin, unit)
    return samples


def _is_sequence(given: Any) -> bool:
    if isinstance(given, Expression | Array | Table | str):
        return False
    given = given.magnitude if is_quantity(given) else given
    return isinstance(given, list | tuple | range) or len(getattr(given, "shape", ())) > 0


def _check_dict(given: Any, which: str) -> dict[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise DataError(f"In the experiment, {which}= takes a dict by name, such as 'rotor.w'.")
    return dict(given or {})


def _spread(given: Any, keys: list[Any], which: str) -> dict[Any, Any]:
    """Return an option as a dict by name. A single value applies to all the keys."""
    known = dict.fromkeys(keys, given)
    if not isinstance(given, Mapping):
        return known
    for key in given:
        if key not in known:
            raise DataError(
                f"In the experiment, {which}= names {format_key(key)!r}, which it does not have in "
                f"that form.{did_you_mean(format_key(key), map(format_key, known))}"
            )
    return dict(given)


def _select_rows(data: Series, between: tuple[object, object] | None) -> Any:
    if between is None:
        return slice(None)
    first, last = between
    low = -np.inf if first is None else to_si(first, "s")
    high = np.inf if last is None else to_si(last, "s")
    if (rows := (data.t >= low) & (data.t <= high)).sum() < 2:
        raise DataError(
            f"between={between!r} leaves fewer than 2 samples of {SeriesAccess(data).title}, which "
            f"goes from {data.t[0]:g} to {data.t[-1]:g} s."
        )
    return rows
