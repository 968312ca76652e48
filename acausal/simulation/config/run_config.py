"""What a file or the command line asks of a run, and how it meets a model."""

from __future__ import annotations

import contextlib
import functools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.core.arrays import Floats
from acausal.core.errors import AcausalError, DataError, ModelError, did_you_mean
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import (
    find_paths,
    is_pattern,
    match_members,
    match_slots,
)
from acausal.frontends.python.translation.selection import read_rules
from acausal.simulation.flattening import flatten
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.model_summary import summarise
from acausal.simulation.overrides import apply_overrides, merge_conditions
from acausal.simulation.preparation import prepare
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings, check_number, make_output_times, with_method

_SOLVERS = "auto", "bdf", "radau"
_TYPE_NAMES = {
    str: "a text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a TOML table",
}


def shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return _TYPE_NAMES[type(value)] if value else "an empty one"
    return repr(value) if isinstance(value, str) else str(value).lower()


def typed(value: Any, types: tuple[type, ...], subject: str = "it") -> Any:
    if type(value) not in types:
        wanted = [_TYPE_NAMES[each] for each in types if each is not int or float not in types]
        raise DataError(f"{subject} takes {' or '.join(wanted)}, not {shown(value)}")
    return value


def _time(value: Any, name: str) -> float:
    return check_number(typed(value, (int, float, str)), name, "s")


def _step_option(value: Any, name: str) -> Any:
    given = {"rtol": 1e-6, "atol": None, "max_step": None, name: typed(value, (int, float, str))}
    return getattr(with_method(Settings(0, 0, None), "auto", **given), name)


def _solver(value: Any, name: str) -> str:
    if (solver := str(typed(value, (str,))).lower()) not in _SOLVERS:
        raise DataError(f"there is no solver {value!r}.{did_you_mean(value, _SOLVERS)}")
    return solver


def _times(value: Any, name: str) -> Any:
    if isinstance(value, list) and value:
        return [_time(each, name) for each in value]
    if value != "steps" and not (type(value) is int and value >= 2):
        raise DataError(f'it takes a count from 2, a list of times or "steps", not {shown(value)}')
    return value


def _outputs(value: Any, name: str) -> list[str]:
    paths = value if isinstance(value, list) and value else [value]
    return [typed(path, (str,), "each entry") for path in paths]


def _file(value: Any, name: str) -> str:
    if not typed(value, (str,)):
        raise DataError("it takes the name of a file")
    return str(value)


FILES = "out", "plot"
OPTIONS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(["stop", "start"], _time),
    **dict.fromkeys(["rtol", "atol", "max_step"], _step_option),
    "solver": _solver,
    "times": _times,
    "outputs": _outputs,
    **dict.fromkeys(FILES, _file),
}


SECTIONS = "variants", "parameters", "inputs", "initial", "guess"
_OPTION_NAMES = (*OPTIONS, "initial", "steady", "format")


@dataclass
class Config:
    """What a file, or the command line, asks of a run."""

    options: dict[str, Any] = field(default_factory=dict)
    """Those of `simulate` that take one value, and the lists of files `out` and `plot`."""
    variants: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    guess: dict[str, Any] = field(default_factory=dict)
    initial: list[Any] = field(default_factory=list)
    """Dicts of conditions and "steady", to be merged left to right."""
    file: Path | None = None
    fit: dict[str, Any] = field(default_factory=dict)
    """What a saved fit tells of the origin of its values."""

    def model(self, system: Component | Model, flags: Config) -> Model:
        """With the levels of this file, and then of the flags, whose patterns win too."""
        if isinstance(system, Component):
            return Model(flatten(system, read_rules(self.variants) + read_rules(flags.variants)))
        return as_model(as_model(system, self.variants), flags.variants)

    def arguments(self, flags: Config) -> dict[str, Any]:
        """The options and values of this file, where the flags do not override them."""
        parameters, inputs = (
            {path: value for path, value in own.items() if path not in flags.parameters}
            for own in (self.parameters, self.inputs)
        )
        return (self.options | flags.options) | {
            "parameters": parameters | flags.parameters,
            "inputs": inputs,
            "guess": self.guess,
            "initial": self.initial + flags.initial,
        }

    def fault(self, key: str, reason: str) -> str:
        """A message about a key, which is given as `[heading] name` or as `name`."""
        heading, _, name = key.rpartition("] ")
        reason = re.sub(rf"^(In \w+=|{re.escape(name)}): ", "", reason)
        reason += "." * (reason[-1] not in ".?")
        # TOML puts every line after a heading under that heading.
        if heading[1:] in SECTIONS and name in _OPTION_NAMES:
            reason += f" If the option {name} is meant, put it above the first [heading]."
        return f"In {self.file}, {key}: {reason}"

    @contextlib.contextmanager
    def blamed(self, subject: Component | Model) -> Iterator[None]:
        """Adds the file and the key to an error that one entry causes by itself."""
        try:
            yield
        except AcausalError as error:
            for key, attempt in self._attempts(subject, error) if self.file else ():
                if _message_of(attempt) == str(error):
                    raise type(error)(self.fault(key, str(error))) from None
            raise

    def _attempts(
        self, subject: Component | Model, error: AcausalError
    ) -> Iterator[tuple[str, Callable[[], object]]]:
        bind = functools.partial
        if str(error).startswith("In variants="):
            earlier: dict[str, str] = {}  # a level may bring the next Variants with it
            for path, level in self.variants.items():
                earlier = earlier | {path: level}
                yield f"[variants] {path}", bind(as_model, subject, earlier)
        if not isinstance(subject, Model):
            return
        flat = flat_of(subject)
        for path, value in self.parameters.items():
            yield f"[parameters] {path}", bind(_values, subject, {path: value}, None)
        for path, value in self.inputs.items():
            yield f"[inputs] {path}", bind(_values, subject, None, {path: value})
        starts = [("initial", each) for each in self.initial if each != "steady"]
        for which, entries in [*starts, ("guess", self.guess)]:
            for path, value in entries.items():
                attempt = bind(merge_conditions, flat.names, {}, {path: value}, which)
                yield f"[{which}] {path}", attempt
        yield "outputs", bind(check_outputs, subject, self.options.get("outputs", []))


def _values(model: Model, parameters: Any, inputs: Any) -> object:
    flat, overrides, _ = apply_overrides(flat_of(model), parameters, inputs)
    return evaluate_parameters(flat, overrides)


def check_outputs(model: Model, outputs: list[str]) -> None:
    """That each name exists, without compiling."""
    names = flat_of(model).names
    try:
        for path in [path for name in outputs for path in find_paths(names, name)[0]]:
            if path.startswith("der("):
                match_slots(names, path)
            elif not (is_pattern(names, path) and names.match(path, parameters=True)):
                match_members(names, path)
    except ModelError as error:
        raise ModelError(f"In outputs=: {error}") from None


def _message_of(attempt: Callable[[], object]) -> str | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            attempt()
        except AcausalError as error:
            return str(error)
    return None


def check_run(model: Model, given: Mapping[str, Any], checks_times: bool) -> str:
    """Like `model.summary()`, with these arguments of `simulate`."""
    start = given.get("start", 0.0)
    if checks_times:
        make_output_times(given.get("times", 2), start, check_number(given["stop"], "stop", "s"))
    method = "bdf", given.get("rtol", 1e-6), given.get("atol"), None
    conditions = (given[name] for name in ("parameters", "inputs", "initial", "guess"))
    run = prepare(model, with_method(Settings(start, start, None), *method), *conditions)
    check_outputs(run.model, given.get("outputs", []))

    def summary(program: Program, p: Floats) -> str:
        program.compile()
        problem = new_problem(program, p, run.settings)
        return summarise(program, problem, find_start(program, problem, p, run.settings))

    return run.with_program(summary)
