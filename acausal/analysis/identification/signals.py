"""The inputs and outputs of experiments as plain arrays, with no model to resolve their names."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from acausal.analysis.arguments import as_list
from acausal.analysis.fitting.experiment import Experiment, label
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, did_you_mean, listing
from acausal.core.units.quantities import check_fit, is_quantity, to_si_unchecked

Value = TypeVar("Value")

_ROUNDING = 1e-13


class Signals(NamedTuple):
    """A row for each input or output, in SI units."""

    t: Floats
    u: Floats
    methods: list[str]
    y: Floats
    sigma: Floats
    """NaN where it is not given."""


class Channels:
    """The chosen inputs and outputs, by the keys that the experiments have for them."""

    def __init__(
        self, experiments: list[Experiment], inputs: Any = None, outputs: Any = None
    ) -> None:
        self.input_keys = _chosen(inputs, [each.inputs for each in experiments], "input")
        self.output_keys = _chosen(outputs, [each.measured for each in experiments], "output")
        keys = [*self.input_keys, *self.output_keys]
        self.names = dict(zip(keys, _distinct(map(label, keys)), strict=True))
        if len(self.names) < len(keys):
            raise DataError("A signal is named twice among the inputs and outputs.")
        self.inputs = [self.names[key] for key in self.input_keys]
        self.outputs = [self.names[key] for key in self.output_keys]
        self.units: dict[str, str] = {}
        for experiment in experiments:
            self.units = self._units(experiment) | self.units

    def signals(self, experiment: Experiment) -> Signals:
        """An output that was not measured is all NaN."""
        self._units(experiment)
        t, keys = experiment.t, self.output_keys
        u = [_input_samples(experiment, key) for key in self.input_keys]
        y = [_output_samples(experiment, key) for key in keys]
        sigma = [np.broadcast_to(experiment.sigma.get(key, np.nan), t.shape) for key in keys]
        methods = [experiment.method[key] for key in self.input_keys]
        return Signals(t, floats(u), methods, floats(y), floats(sigma))

    def varying_signals(self, experiments: list[Experiment]) -> list[Signals]:
        """Of experiments from which something can be learnt."""
        for planned in [each for each in experiments if each._is_planned]:
            raise DataError(f"{planned._in}measured= has only names. Give it {{name: samples}}.")
        records = [self.signals(each) for each in experiments]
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

    def by_output(self, values: Iterable[Value]) -> dict[str, Value]:
        found = _ByName(zip(self.outputs, values, strict=True))
        found.names = {key: self.names[key] for key in self.output_keys}
        return found

    def _units(self, experiment: Experiment) -> dict[str, str]:
        units = {self.names[k]: unit for k, unit in experiment.units.items() if k in self.names}
        for name, unit in units.items():
            try:
                check_fit(unit, self.units.get(name))
            except ModelError:
                raise DataError(
                    f"{experiment._in}{name} is in {unit}, but elsewhere in {self.units[name]}."
                ) from None
        return units


class _ByName(dict[str, Value]):
    """It also takes the objects that the experiments have as keys."""

    names: dict[Any, str]

    def __missing__(self, key: Any) -> Value:
        return self[self.names[key]] if key in self.names else {}[key]


def _chosen(given: Any, offered: list[dict[Any, Any]], kind: str) -> list[Any]:
    every = [key for each in offered for key in each]
    keys = list(dict.fromkeys(every)) if given is None else as_list(given)
    if not keys:
        raise DataError(f"There is no {kind}. The experiments need at least one, with its samples.")
    for number, each in enumerate(offered, 1):
        for key in [key for key in keys if key not in each]:
            which = f"Experiment {number} of {len(offered)}" if offered[1:] else "The experiment"
            raise DataError(
                f"{which} has no {kind} {label(key)!r}.{did_you_mean(label(key), map(label, each))}"
                f" Name it in the same way everywhere, or choose with {kind}s=."
            )
    return keys


def _distinct(labels: Iterable[str]) -> list[str]:
    """Objects do not know their paths, so the `w` of two parts become `w` and `w′`."""
    names: list[str] = []
    for name in labels:
        while name in names:
            name += "′"
        names.append(name)
    return names


def _input_samples(experiment: Experiment, key: Any) -> Floats:
    if key not in experiment.inputs:
        raise DataError(
            f"{experiment._in}the input {label(key)} is missing. It has: "
            f"{listing(list(map(label, experiment.inputs))) or 'none'}."
        )
    given = experiment.inputs[key]
    if type(given) is np.ndarray and given.ndim:
        return given
    if isinstance(given, numbers.Real | str | np.ndarray) or is_quantity(given):
        return np.full(len(experiment.t), to_si_unchecked(given, None))
    raise DataError(
        f"{experiment._in}the input {label(key)} is a block, table or expression. Without a "
        "physical model it must be given as samples, one for each time."
    )


def _output_samples(experiment: Experiment, key: Any) -> Floats:
    if (values := experiment.measured.get(key)) is None:
        return np.full(len(experiment.t), np.nan)
    if values.ndim > 1:
        raise DataError(f"{experiment._in}give each entry of {label(key)} its own samples.")
    return floats(values)


def _is_constant(values: Floats) -> bool:
    return bool(np.nanmax(values) - np.nanmin(values) <= _ROUNDING * np.nanmax(abs(values)))
