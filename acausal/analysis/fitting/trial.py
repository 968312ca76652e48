"""Runs a model under the inputs and conditions of one experiment."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis import arguments
from acausal.analysis.arguments import Target, drop_signals, key_by_path, make_key, merge_after
from acausal.analysis.experiment import (
    Experiment,
    convert_measurement,
    format_key,
    make_input_source,
)
from acausal.analysis.runs.single_run import build_settings
from acausal.analysis.sensitivity.sensitivities import sensitivity
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.core.arrays import Floats, Mask
from acausal.core.errors import (
    AcausalError,
    DataError,
    ModelError,
    SimulationError,
    prefix_errors,
    warn,
)
from acausal.core.wording import format_unit
from acausal.ir.levels import InactiveError
from acausal.ir.names import Names
from acausal.simulation import overrides
from acausal.simulation.model import Model, flat_of
from acausal.simulation.overrides import apply_overrides, parse_initial_name
from acausal.simulation.preparation import list_entries, prepare
from acausal.simulation.result import Result
from acausal.simulation.settings import Settings
from acausal.simulation.simulate import Simulation
from acausal.tables.piecewise import Piecewise


class TrialOptions(NamedTuple):
    """The options of `simulate` for all experiments. An experiment's own conditions win."""

    parameters: Any = None
    inputs: Any = None
    initial: Any = None
    guess: Any = None
    solver: str = "auto"
    rtol: float = 1e-8
    atol: float | None = None
    max_step: object = None
    linear_solver: str = "auto"  # only for the runs without sensitivities


class Measurement(NamedTuple):
    """The samples of one scalar output. `sigma` is NaN where it is not given."""

    path: str
    unit: str
    measured: Floats
    sigma: Floats

    @property
    def is_valid(self) -> Mask:
        return ~np.isnan(self.measured)


class Trial:
    """An experiment bound to the model `base`. `model` also has the sources of its inputs."""

    def __init__(
        self, model: Model, experiment: Experiment, options: TrialOptions, title: str
    ) -> None:
        self.experiment, self.title, self._guess = experiment, title, options.guess
        self.base = self.model = model
        settings = build_settings(experiment.start, float(experiment.t[-1]), options._asdict())
        self.settings = settings.replace(times=experiment.t)
        self._parameters: dict[Any, Any] = {}
        with self.label_errors():
            self.channels = _list_measurements(experiment, self.names)
            sources = {k: make_input_source(experiment, k, v) for k, v in experiment.inputs.items()}
            self._own = key_by_path(self.names, sources, "inputs")
            self._inputs = merge_after(key_by_path(self.names, options.inputs, "inputs"), self._own)
            self.rewire({})  # first, since the parameters may name those of an input's block
            shared = key_by_path(self.names, options.parameters, "parameters")
            own = key_by_path(self.names, experiment.parameters, "parameters")
            self._initial = overrides.with_named_initials(options.initial, shared)
            self._initial += overrides.with_named_initials(experiment.initial, own)
            merged = merge_after({k: v for k, v in shared.items() if k not in self._own}, own)
            self._parameters = {k: v for k, v in merged.items() if parse_initial_name(k) is None}
            self._own |= own
            self.rewire({})
        self.paths = [channel.path for channel in self.channels]

    @property
    def names(self) -> Names:
        return flat_of(self.model).names

    @contextlib.contextmanager
    def label_errors(self) -> Iterator[None]:
        """Put the title of the experiment in front of any error's message."""
        try:
            yield
        except AcausalError as error:
            text = str(error)
            text = f", in {text[3:]}" if text.startswith("In ") else f": {text}"
            error.args = (f"In {self.title}{text}",)
            raise

    def rewire(self, estimates: Mapping[Any, Any]) -> None:
        """Build the inputs' sources into the model once, so that no run has to recompile it."""
        parameters = merge_after(self._parameters, estimates)
        flat = apply_overrides(flat_of(self.model), parameters, self._inputs).flat
        self.model = self.model if flat is flat_of(self.model) else Model(flat)
        self._inputs, self._parameters = drop_signals(self._inputs), drop_signals(self._parameters)

    def with_samples(self, key: Any, values: Floats) -> Trial:
        """Return a copy in which one sampled input has other values."""
        other, source = copy.copy(self), make_input_source(self.experiment, key, values)
        other._inputs = self._inputs | {make_key(self.names, key): source}
        return other

    def find_own_paths(self) -> set[Any]:
        """Return the paths of the inputs, parameters and starts that the experiment sets."""
        names, paths = self.names, set(self._own)
        with self.label_errors():
            for entry in list_entries(self.experiment.initial):
                if isinstance(entry, dict):
                    slots = overrides.merge_conditions(names, {}, entry, "initial")
                    paths |= {f"initial({names.slot_path(slot)})" for slot in slots}
            return paths | {each.path for key in self._own for each in Target(names, key).scalars}

    def evaluate(self, path: str) -> float | Piecewise:
        """Return a parameter or a start value without any estimates, or NaN if it has none."""
        if inner := parse_initial_name(path):
            start = self.settings.start
            stop = start + 1e-9 * (self.settings.stop - start)
            brief = self.settings.replace(times=np.array([start]), stop=stop)
            return float(self._simulate(brief, {}, [inner])[inner][0])
        flat, values, _ = apply_overrides(flat_of(self.model), self._parameters, self._inputs)
        member = flat.names.find(path)
        if (index := arguments.get_parameter_index(member)) in values:
            return values[index]
        if member.variable in flat.driven_inputs or arguments.lacks_value(flat, member):
            return np.nan
        try:
            return evaluate_parameters(flat, values).get(index)
        except ModelError:  # other parameters have no value yet
            return flat.parameters.given.get(index)

    def run(self, estimates: Mapping[Any, Any], keeps_all: bool = False, **changes: Any) -> Result:
        """Simulate the experiment with these estimates. `changes` apply to the settings."""
        paths = None if keeps_all else self.paths
        result = self._simulate(self.settings.replace(**changes), estimates, paths)
        self._check_complete(result)
        return result

    def compute_sensitivities(self, estimates: Mapping[Any, Any], wrt: list[str]) -> Floats:
        """Return the sensitivities with the shape (outputs, names in `wrt`, times)."""
        shared = "start", "times", "solver", "max_step", "rtol", "atol"
        found = sensitivity(
            self.model,
            self.settings.stop,
            wrt=wrt,
            outputs=self.paths,
            progress=False,
            **{name: getattr(self.settings, name) for name in shared},
            **self._make_conditions(estimates),
        )
        assert isinstance(found.values, Result)
        self._check_complete(found.values)
        return np.array([[found[path, name] for name in wrt] for path in self.paths])

    def _make_conditions(self, estimates: Mapping[Any, Any]) -> dict[str, Any]:
        """Return the arguments of a run. Estimated starts come after all of `initial=`."""
        values = {k: v for k, v in estimates.items() if not parse_initial_name(k)}
        initial = [*self._initial, overrides.find_named_initials(estimates) or None]
        conditions = {"inputs": self._inputs, "initial": initial, "guess": self._guess}
        return conditions | {"parameters": merge_after(self._parameters, values)}

    def _simulate(self, settings: Settings, estimates: Mapping[Any, Any], paths: Any) -> Result:
        run = prepare(self.model, settings, **self._make_conditions(estimates))
        return run.with_program(
            lambda program, p: Simulation(program, p, run.settings, paths, run.violations).run()
        )

    def _check_complete(self, result: Result) -> None:
        if len(result.t) != len(self.experiment.t) or result.t[-1] != self.settings.stop:
            end = f"The run ends at t = {result.t[-1]:g} s ({result.terminated!r})"
            message = f"{end}, before the last sample at {self.settings.stop:g} s."
            raise SimulationError(message, result, float(result.t[-1]))


def make_trials(model: Model, experiments: list[Experiment], options: TrialOptions) -> list[Trial]:
    names, trials = flat_of(model).names, []
    options = options._replace(
        parameters=_drop_inactive(names, options.parameters, "parameters"),
        inputs=_drop_inactive(names, options.inputs, "inputs"),
    )
    for k, experiment in enumerate(experiments):
        name = f" {experiment.name!r}" if experiment.name else ""
        title = f"experiment {k}{name}" if len(experiments) > 1 else f"the experiment{name}"
        trials.append(Trial(model, experiment, options, title))
    return trials


def _list_measurements(experiment: Experiment, names: Names) -> list[Measurement]:
    found: dict[str, Measurement] = {}
    for key, values in experiment.measured.items():
        slots, count = arguments.find_slots(names, [key], "measured"), len(experiment.t)
        rows = np.zeros((len(slots), count)) if values is None else values.reshape(-1, count)
        if len(rows) != len(slots):
            meaning = f"{format_key(key)} stands for {len(slots):,} variables"
            raise DataError(f"{meaning}, but has {len(rows):,} rows of samples.")
        sigmas = np.broadcast_to(experiment.sigma.get(key, np.nan), rows.shape)
        for slot, row, sigma in zip(slots, rows, sigmas, strict=True):
            path, unit = names.slot_path(slot), names.slot_unit(slot)
            is_difference = names.is_difference_slot(slot)
            with prefix_errors(f"the measurement of {path}: "):
                row = convert_measurement(experiment, key, row, unit, is_difference)
            if path in found:
                remedy = "Give each record an experiment of its own."
                raise ModelError(f"{path} is measured twice. {remedy}")
            unit = format_unit(unit or experiment.units.get(key))
            found[path] = Measurement(path, unit, row, sigma)
    return list(found.values())


def _drop_inactive(names: Names, given: Any, which: str) -> Any:
    """Remove the entries of inactive levels with one warning, or every run would warn again."""
    if not isinstance(given, Mapping):
        return given
    kept = dict(given)
    for name in given:
        try:
            Target(names, name)
        except InactiveError as error:
            warn(f"In {which}=, an entry has no effect. {error}")
            del kept[name]
        except ModelError:  # an experiment's source may bring the name; if not, a run reports it
            pass
    return kept
