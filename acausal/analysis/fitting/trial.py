"""One experiment, repeated on a model."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import (
    Target,
    drop_signals,
    find_slots,
    get_parameter_index,
    lacks_value,
    make_key,
)
from acausal.analysis.fitting.experiment import Experiment, label
from acausal.analysis.sensitivity.sensitivities import sensitivity
from acausal.analysis.wording import format_unit
from acausal.core.arrays import Floats, Mask
from acausal.core.errors import AcausalError, DataError, ModelError, SimulationError, warn
from acausal.frontends.python.translation.paths import is_difference_slot, slot_unit
from acausal.ir.levels import InactiveError
from acausal.ir.names import Names
from acausal.simulation.model import Model, flat_of
from acausal.simulation.overrides import (
    apply_overrides,
    find_named_initials,
    merge_conditions,
    parse_initial_name,
    with_named_initials,
)
from acausal.simulation.preparation import list_entries, prepare
from acausal.simulation.result import Result
from acausal.simulation.settings import Settings, with_linear_solver, with_method
from acausal.simulation.simulate import Simulation


class Options(NamedTuple):
    """Those of `simulate`, for all experiments. Each one's own conditions lie above them."""

    parameters: Any = None
    inputs: Any = None
    initial: Any = None
    guess: Any = None
    solver: str = "auto"
    rtol: float = 1e-8
    atol: float | None = None
    max_step: object = None
    linear_solver: str = "auto"
    """For the runs without derivatives."""


@dataclass(frozen=True)
class Channel:
    """One measured series."""

    key: Any
    path: str
    unit: str
    measured: Floats
    sigma: Floats
    """NaN if it is not given."""

    @property
    def is_valid(self) -> Mask:
        return ~np.isnan(self.measured)


class Trial:
    def __init__(self, model: Model, experiment: Experiment, options: Options, title: str) -> None:
        self.experiment, self.title, self._options, self.model = experiment, title, options, model
        times = Settings(experiment.start, float(experiment.t[-1]), experiment.t)
        method = options.solver, options.rtol, options.atol, options.max_step
        own, names = with_method(times, *method), flat_of(model).names
        self.settings = with_linear_solver(own, options.linear_solver)
        self._parameters: dict[Any, Any] = {}
        self.base = model
        """Before the experiment has rewired its inputs."""
        with self.blamed():
            self.channels = channels_of(experiment, names)
            sources = {key: experiment._source(key, v) for key, v in experiment.inputs.items()}
            self._own = _keyed(names, sources, "inputs")
            self._inputs = _merged(_keyed(names, options.inputs, "inputs"), self._own)
            self.rewire({})
            self._take_conditions()
        self.paths = [channel.path for channel in self.channels]

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Says which experiment an error belongs to."""
        try:
            yield
        except AcausalError as error:
            text = str(error)
            text = (
                f"In {self.title}, in {text[3:]}"
                if text[:3] == "In "
                else f"In {self.title}: {text}"
            )
            error.args = (text,)
            raise

    def rewire(self, estimates: Mapping[Any, Any]) -> None:
        """Another kind of source makes another model, which each run would compile again."""
        parameters = _merged(self._parameters, estimates)
        flat = apply_overrides(flat_of(self.model), parameters, self._inputs).flat
        self.model = self.model if flat is flat_of(self.model) else Model(flat)
        self._inputs, self._parameters = drop_signals(self._inputs), drop_signals(self._parameters)

    def with_samples(self, key: Any, values: Floats) -> Trial:
        """Return a trial in which one of the experiment's sampled inputs has other values."""
        other, path = copy.copy(self), make_key(flat_of(self.model).names, key)
        other._inputs = self._inputs | {path: self.experiment._source(key, values)}
        return other

    def _take_conditions(self) -> None:
        options, experiment, names = self._options, self.experiment, flat_of(self.model).names
        shared, own = (_keyed(names, e.parameters, "parameters") for e in (options, experiment))
        self._initial = [
            *with_named_initials(options.initial, shared),
            *with_named_initials(experiment.initial, own),
        ]
        merged = _merged({k: v for k, v in shared.items() if k not in self._own}, own)
        self._parameters = {k: v for k, v in merged.items() if parse_initial_name(k) is None}
        self._own |= own
        self.rewire({})

    def set_by_itself(self) -> set[Any]:
        """The paths of all that the experiment gives a value, starts included."""
        names, keys = flat_of(self.model).names, list(self._own)
        with self.blamed():
            for entry in [
                each for each in list_entries(self.experiment.initial) if type(each) is dict
            ]:
                slots = merge_conditions(names, {}, entry, "initial")
                keys += [f"initial({names.slot_path(slot)})" for slot in slots]
            scalars = [scalar for key in self._own for scalar in Target(names, key).scalars]
        return {*keys, *(scalar.path for scalar in scalars)}

    def value_of(self, path: str) -> float:
        """The parameter or initial value, before any estimate."""
        if inner := parse_initial_name(path):
            first = self.settings.replace(times=np.array([self.settings.start]))
            first = replace(first, stop=first.start + 1e-9 * (first.stop - first.start))
            return float(self._simulated(first, {}, [inner])[inner][0])
        flat, overrides, _ = apply_overrides(flat_of(self.model), self._parameters, self._inputs)
        member = flat.names.find(path)
        if get_parameter_index(member) in overrides:
            return overrides[get_parameter_index(member)]
        if member.variable in flat.driven_inputs or lacks_value(flat, member):
            return np.nan
        try:
            return float(flat.values(overrides)[get_parameter_index(member)])
        except ModelError:  # others have no value yet
            return float(flat.parameters.given[get_parameter_index(member)])

    def run(self, estimates: Mapping[Any, Any], keeps_all: bool = False, **changes: Any) -> Result:
        """`changes` are to its settings."""
        paths = None if keeps_all else self.paths
        result = self._simulated(self.settings.replace(**changes), estimates, paths)
        self._check_complete(result)
        return result

    def slopes(self, estimates: Mapping[Any, Any], wrt: list[str]) -> Floats:
        """By channel, name and time."""
        own, options = self.settings, self._options
        found = sensitivity(
            self.model,
            own.stop,
            start=own.start,
            wrt=wrt,
            outputs=self.paths,
            times=own.times,
            solver=own.solver,
            max_step=own.max_step,
            rtol=own.rtol,
            atol=own.atol,
            parameters=_merged(self._parameters, estimates),
            initial=self._initial_with(estimates),
            guess=options.guess,
            inputs=self._inputs,
            progress=False,
        )
        assert isinstance(found.values, Result)
        self._check_complete(found.values)
        return np.array([[found[path, name] for name in wrt] for path in self.paths])

    def _initial_with(self, estimates: Mapping[Any, Any]) -> list[Any]:
        return [*self._initial, find_named_initials(estimates) or None]

    def _simulated(self, own: Settings, estimates: Mapping[Any, Any], paths: Any) -> Result:
        parameters, guess = _merged(self._parameters, estimates), self._options.guess
        run = prepare(
            self.model, own, parameters, self._inputs, self._initial_with(estimates), guess
        )
        return run.with_program(
            lambda program, p: Simulation(program, p, run.settings, paths, run.violations).result()
        )

    def _check_complete(self, result: Result) -> None:
        if len(result.t) != len(self.experiment.t) or result.t[-1] != self.settings.stop:
            raise SimulationError(
                f"The run ends at t = {result.t[-1]:g} s ({result.terminated!r}), before the last "
                f"sample at {self.settings.stop:g} s.",
                result,
                float(result.t[-1]),
            )


def trials_of(model: Model, experiments: list[Experiment], options: Options) -> list[Trial]:
    names = flat_of(model).names
    options = options._replace(
        initial=list_entries(options.initial),
        parameters=_active(names, options.parameters, "parameters"),
        inputs=_active(names, options.inputs, "inputs"),
    )
    return [
        Trial(model, each, options, title_of(experiments, k)) for k, each in enumerate(experiments)
    ]


def title_of(experiments: list[Experiment], k: int) -> str:
    name = f" {experiments[k].name!r}" * bool(experiments[k].name)
    return f"experiment {k}{name}" if len(experiments) > 1 else f"the experiment{name}"


def channels_of(experiment: Experiment, names: Names) -> list[Channel]:
    channels, count = [], len(experiment.t)
    for key, values in experiment.measured.items():
        slots = find_slots(names, [key], "measured")
        lines = np.zeros((len(slots), count)) if values is None else values.reshape(-1, count)
        if len(lines) != len(slots):
            raise DataError(
                f"{label(key)} stands for {len(slots):,} variables, but has {len(lines):,} rows of "
                "samples."
            )
        sigmas = np.broadcast_to(experiment.sigma.get(key, np.nan), lines.shape)
        for slot, line, sigma in zip(slots, lines, sigmas, strict=True):
            path, unit = names.slot_path(slot), slot_unit(names, slot)
            try:
                line = experiment._read_for(key, line, unit, is_difference_slot(names, slot))
            except ModelError as error:
                raise ModelError(f"the measurement of {path}: {error}.") from None
            channels.append(
                Channel(key, path, format_unit(unit or experiment.units.get(key)), line, sigma)
            )
    paths = [channel.path for channel in channels]
    for path in [path for path in paths if paths.count(path) > 1][:1]:
        raise ModelError(f"{path} is measured twice. Give each record an experiment of its own.")
    return channels


def _keyed(names: Names, given: Any, which: str) -> dict[Any, Any]:
    """By path, so that an object and its path are one name."""
    if not isinstance(given, Mapping | None):
        raise ModelError(f"{which}= takes a dict from paths to values, not {given!r}.")
    keyed = {}
    for name, value in (given or {}).items():
        try:
            keyed[make_key(names, name)] = value
        except InactiveError as error:
            warn(f"In {which}=, an entry has no effect. {error}")
        except ModelError as error:
            raise ModelError(f"In {which}=: {error}") from None
    return keyed


def _active(names: Names, given: Any, which: str) -> Any:
    """Without the entries of inactive levels, of which every run would warn again."""
    if not isinstance(given, Mapping):
        return given
    kept = dict(given)
    for name in given:
        try:
            Target(names, name)
        except InactiveError as error:
            warn(f"In {which}=, an entry has no effect. {error}")
            del kept[name]
        except ModelError:  # a run explains it, unless an experiment's source brings the name
            pass
    return kept


def _merged(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> dict[Any, Any]:
    """The second's entries come last, so that they override patterns."""
    return {key: value for key, value in first.items() if key not in second} | dict(second)
