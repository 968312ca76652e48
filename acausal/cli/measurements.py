"""`acausal fit` and `acausal validate`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from acausal.analysis.fitting import fit as fitting
from acausal.analysis.fitting import saving, validation
from acausal.analysis.fitting.experiment import Experiment
from acausal.analysis.fitting.trial import Options
from acausal.cli.outputs import Outputs
from acausal.cli.request import by_name, requested
from acausal.core.errors import AcausalError, ModelError


def fit(options: argparse.Namespace) -> None:
    for file in options.files:
        saving.check_fit_name(file)
    with requested(options, ["experiments", "estimate"]) as (model, arguments):
        experiments = _experiments(options, arguments, "experiments")
        outputs = Outputs(options, options.files, options.plot or [])
        found = fitting.fit(
            model,
            experiments,
            _estimate(options.estimate, "--estimate") or arguments.get("estimate"),
            loss=options.loss,
            starts=options.starts,
            max_iterations=options.max_iterations,
            **_conditions(arguments),
        )
    outputs.write(found, found, found, is_partial=not found.converged)
    if not found.converged:
        raise AcausalError("The fit did not converge.")


def validate(options: argparse.Namespace) -> None:
    for file in options.files:
        saving.check_validation_name(file)
    with requested(options, ["validation", "limits"]) as (model, arguments):
        conditions = _conditions(arguments)
        experiments = _experiments(options, arguments, "validation")
        outputs = Outputs(options, options.files, options.plot or [])
        limits = _limits(options.limit) or arguments.get("limits")
        check = validation.validate(model, experiments, limits=limits, **conditions)
    outputs.write(check, check, check)
    if check.passed is None:
        raise AcausalError("Without a limit nothing can pass. Give one, as in --limit case.T=0.5.")
    if not check.passed:
        raise AcausalError("The model does not meet the limits.")


def _conditions(arguments: dict[str, Any]) -> dict[str, Any]:
    conditions = {name: arguments[name] for name in Options._fields if name in arguments}
    return conditions | {"initial": [entry for entry in arguments["initial"] if entry]}


def _experiments(options: argparse.Namespace, arguments: dict[str, Any], name: str) -> Any:
    """Those of the flags, or else those that the model's file defines under this name."""
    described = options.measured, options.input, options.sigma, options.unit, options.estimate_each
    is_described = any(described) or options.time or options.method != "linear"
    if not options.data and name in arguments and not is_described:
        return arguments[name]
    if not (options.data and options.measured):
        raise ModelError(
            "Name the measurements, as in --data log.csv --measured rotor.w=Speed, or let the "
            f"model's file define `{name}` as a list of ac.Experiment."
        )
    return [
        Experiment.read(
            file,
            by_name(options.input, "--input"),
            by_name(options.measured, "--measured"),
            sigma={path: _number(text) for path, text in by_name(options.sigma, "--sigma").items()},
            method=options.method,
            estimate=_estimate(options.estimate_each, "--estimate-each"),
            time=options.time,
            units=by_name(options.unit, "--unit"),
        )
        for file in options.data
    ]


def _number(text: str) -> Any:
    """One with a unit stays text."""
    try:
        return float(text)
    except ValueError:
        return text


def _estimate(entries: Iterable[str], flag: str) -> dict[str, Any]:
    pairs = []
    for entry in entries:
        path, _, text = map(str.strip, entry.partition("="))
        parts = [each.strip() or None for each in text.split(":")]
        if len(parts) not in (1, 3):
            raise ModelError(f"Write PATH, PATH=GUESS or PATH=GUESS:LOW:HIGH, not {entry!r}.")
        pairs.append((path, tuple(parts) if len(parts) == 3 else parts[0]))
    return by_name(pairs, flag)


def _limits(entries: Iterable[tuple[str, str]]) -> dict[str, dict[str, str]]:
    limits: dict[str, dict[str, str]] = {}
    for name, limit in entries:
        path, _, measure = name.partition(":")
        own, measure = limits.setdefault(path, {}), measure or "rmse"
        if measure in own:
            raise ModelError(f"--limit names {path}:{measure} twice. Keep one.")
        own[measure] = limit
    return limits
