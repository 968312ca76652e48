"""Extracts the inputs and outputs of experiments as arrays, without a model to resolve names."""

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import as_list
from acausal.analysis.experiment import Experiment, format_key, is_samples, make_error
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, did_you_mean, listing
from acausal.core.units.quantities import check_fit, is_quantity, to_si_unchecked


class SampledSignals(NamedTuple):
    """One experiment in SI units, with a row for each input or output. A missing sigma is NaN."""

    t: Floats
    u: Floats
    methods: list[str]
    y: Floats
    sigma: Floats


class SignalSelection:
    """The chosen inputs and outputs. `names` maps the experiments' keys to distinct strings."""

    def __init__(self, experiments: list[Experiment], inputs: Any, outputs: Any) -> None:
        self.input_keys = _choose_keys(inputs, [each.inputs for each in experiments], "input")
        self.output_keys = _choose_keys(outputs, [each.measured for each in experiments], "output")
        self.names: dict[Any, str] = {}
        for key in [*self.input_keys, *self.output_keys]:
            if key in self.names:
                raise DataError("A signal is named twice among the inputs and outputs.")
            name = format_key(key)
            while name in self.names.values():  # objects do not know their paths, so add a prime
                name += "′"
            self.names[key] = name
        self.inputs = [self.names[key] for key in self.input_keys]
        self.outputs = [self.names[key] for key in self.output_keys]
        self.units: dict[str, str] = {}
        for experiment in experiments:
            self.units = self._check_units(experiment) | self.units

    def read(self, experiment: Experiment) -> SampledSignals:
        """Return the signals of an experiment. An output that it has not measured is all NaN."""
        self._check_units(experiment)
        t, keys = experiment.t, self.output_keys
        u = [_read_input(experiment, key) for key in self.input_keys]
        y = [_read_output(experiment, key) for key in keys]
        sigma = [np.broadcast_to(experiment.sigma.get(key, np.nan), t.shape) for key in keys]
        methods = [experiment.method[key] for key in self.input_keys]
        return SampledSignals(t, floats(u), methods, floats(y), floats(sigma))

    def read_varying(self, experiments: list[Experiment]) -> list[SampledSignals]:
        """Return the signals of each experiment. Raise a DataError if one is constant in all."""
        records = [self.read(each) for each in experiments]
        for k, name in enumerate(self.inputs):
            if all(_is_constant(each.u[k]) for each in records):
                raise DataError(
                    f"The input {name} is constant, so the data do not show what it does. Leave it "
                    "out with inputs=, or for a step include the samples from before the step."
                )
        for k, name in enumerate(self.outputs):
            if all(_is_constant(each.y[k]) for each in records):
                raise DataError(f"The output {name} is constant. Leave it out with outputs=.")
        return records

    def key_by_output(self, values: Iterable[Any]) -> dict[Any, Any]:
        found = _ByOutput(zip(self.outputs, values, strict=True))
        found.names = {key: self.names[key] for key in self.output_keys}
        return found

    def _check_units(self, experiment: Experiment) -> dict[str, str]:
        """Return an experiment's units, which must agree with those of the earlier ones."""
        units = {self.names[k]: unit for k, unit in experiment.units.items() if k in self.names}
        for name, unit in units.items():
            try:
                check_fit(unit, self.units.get(name))
            except ModelError:
                text = f"{name} is in {unit}, but elsewhere in {self.units[name]}."
                raise make_error(experiment, text) from None
        return units


class _ByOutput(dict[Any, Any]):
    """A dict by name that also takes the objects that the experiments have as keys."""

    names: dict[Any, str]

    def __missing__(self, key: Any) -> Any:
        return self[self.names[key]]


def _choose_keys(given: Any, offered: list[dict[Any, Any]], kind: str) -> list[Any]:
    every = [key for each in offered for key in each]
    keys = list(dict.fromkeys(every)) if given is None else as_list(given)
    if not keys:
        raise DataError(f"There is no {kind}. The experiments need at least one, with its samples.")
    for number, each in enumerate(offered, 1):
        if missing := [format_key(key) for key in keys if key not in each]:
            count = len(offered)
            which = f"Experiment {number} of {count}" if count > 1 else "The experiment"
            hint = did_you_mean(missing[0], map(format_key, each))
            remedy = f"Name it in the same way everywhere, or choose with {kind}s=."
            raise DataError(f"{which} has no {kind} {missing[0]!r}.{hint} {remedy}")
    return keys


def _read_input(experiment: Experiment, key: Any) -> Floats:
    name = f"the input {format_key(key)}"
    if key not in experiment.inputs:
        others = listing(list(map(format_key, experiment.inputs))) or "none"
        raise make_error(experiment, f"{name} is missing. It has: {others}.")
    given = experiment.inputs[key]
    if is_samples(given) and given.ndim:
        return given
    if isinstance(given, numbers.Real | str | np.ndarray) or is_quantity(given):
        return np.full(len(experiment.t), to_si_unchecked(given, None))
    remedy = "Without a physical model it must be given as samples, one for each time."
    raise make_error(experiment, f"{name} is a block, table or expression. {remedy}")


def _read_output(experiment: Experiment, key: Any) -> Floats:
    if (values := experiment.measured.get(key)) is None:
        return np.full(len(experiment.t), np.nan)
    if values.ndim > 1:
        raise make_error(experiment, f"give each entry of {format_key(key)} its own samples.")
    return floats(values)


def _is_constant(values: Floats) -> bool:
    return bool(np.nanmax(values) - np.nanmin(values) <= 1e-13 * np.nanmax(abs(values)))
