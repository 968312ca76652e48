"""What a configuration file or the command line asks of a run, and how that meets a model."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from acausal.core.errors import AcausalError, collected_warnings
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.selection import read_rules
from acausal.simulation.flattening import flatten
from acausal.simulation.model import Model, as_model, flat_of, summarise
from acausal.simulation.overrides import merge_conditions
from acausal.simulation.preparation import prepare, with_values
from acausal.simulation.program_paths import check_output_names
from acausal.simulation.settings import Settings, check_number, make_output_times, with_method

SECTIONS = "variants", "parameters", "inputs", "initial", "guess"
FILES = "out", "plot"
OPTIONS = "stop", "start", "rtol", "atol", "max_step", "solver", "times", "outputs", *FILES


@dataclass
class Config:
    """The options and values that a file, or the command line, gives for a run."""

    options: dict[str, Any] = field(default_factory=dict)
    """The arguments of `simulate` that take one value, and the lists of files `out` and `plot`."""
    variants: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    guess: dict[str, Any] = field(default_factory=dict)
    initial: list[Any] = field(default_factory=list)
    """Dicts of conditions and "steady", to be merged left to right."""
    file: Path | None = None
    fit: dict[str, Any] = field(default_factory=dict)
    """What a saved fit records about the origin of its values."""

    def model(self, system: Component | Model, flags: Config) -> Model:
        """Return the model with the levels of this file, overridden by those of the flags."""
        if isinstance(system, Component):
            return Model(flatten(system, read_rules(self.variants) + read_rules(flags.variants)))
        return as_model(as_model(system, self.variants), flags.variants)

    def arguments(self, flags: Config) -> dict[str, Any]:
        """Return the arguments of `simulate` from this file, overridden by the flags."""
        parameters, inputs = (
            {path: value for path, value in own.items() if path not in flags.parameters}
            for own in (self.parameters, self.inputs)
        )
        values = {
            "parameters": parameters | flags.parameters,
            "inputs": inputs,
            "guess": self.guess,
        }
        return self.options | flags.options | values | {"initial": self.initial + flags.initial}

    def describe_fault(self, key: str, reason: str) -> str:
        """Return a message about a key, which is given as `[heading] name` or as `name`."""
        heading, _, name = key.rpartition("] ")
        reason = re.sub(rf"^(In \w+=|{re.escape(name)}): ", "", reason)
        reason = reason if reason[-1] in ".?" else f"{reason}."
        # TOML puts every line after a heading under that heading.
        if heading[1:] in SECTIONS and name in (*OPTIONS, "initial", "steady", "format"):
            reason += f" If the option {name} is meant, put it above the first [heading]."
        return f"In {self.file}, {key}: {reason}"

    @contextlib.contextmanager
    def blamed(self, subject: Component | Model) -> Iterator[None]:
        """Add the file and the key to an error that one entry causes by itself."""
        try:
            yield
        except AcausalError as error:
            for key, attempt in self._list_attempts(subject, error) if self.file else ():
                try:
                    with collected_warnings():
                        attempt()
                except AcausalError as alone:
                    if str(alone) == str(error):
                        raise type(error)(self.describe_fault(key, str(error))) from None
            raise

    def _list_attempts(
        self, subject: Component | Model, error: AcausalError
    ) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yield each key, and a function that applies only its entry."""
        if str(error).startswith("In variants="):
            earlier: dict[str, str] = {}  # a level may bring the next Variants with it
            for path, level in self.variants.items():
                earlier = earlier | {path: level}
                yield f"[variants] {path}", partial(as_model, subject, earlier)
        if not isinstance(subject, Model):
            return
        for path, value in self.parameters.items():
            yield f"[parameters] {path}", partial(with_values, subject, {path: value}, None)
        for path, value in self.inputs.items():
            yield f"[inputs] {path}", partial(with_values, subject, None, {path: value})
        names = flat_of(subject).names
        starts = [("initial", e) for e in self.initial if e != "steady"]
        for option, entries in [*starts, ("guess", self.guess)]:
            for path, value in entries.items():
                yield (
                    f"[{option}] {path}",
                    partial(merge_conditions, names, {}, {path: value}, option),
                )
        yield "outputs", partial(check_output_names, names, self.options.get("outputs", []))


def check_run(model: Model, given: Mapping[str, Any], checks_times: bool) -> str:
    """Do all that `simulate` would do before its first step, and return a summary of the model."""
    start = given.get("start", 0.0)
    if checks_times:
        make_output_times(given.get("times", 2), start, check_number(given["stop"], "stop", "s"))
    method = "bdf", given.get("rtol", 1e-6), given.get("atol"), None
    values = map(given.get, ("parameters", "inputs", "initial", "guess"))
    run = prepare(model, with_method(Settings(start, start), *method), *values)
    check_output_names(flat_of(run.model).names, given.get("outputs", []))
    return run.with_program(lambda program, p: summarise(program, p, run.settings))
