"""`acausal fit` and `acausal validate`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from acausal.analysis.fitting import fit as fitting
from acausal.analysis.fitting import saving, validation
from acausal.analysis.fitting.experiment import Experiment
from acausal.analysis.fitting.trial import Options
from acausal.cli.request import requested, write
from acausal.errors import AcausalError, ModelError


def fit(options: argparse.Namespace) -> None:
    for file in options.files:
        saving.check_fit_name(file)
    with requested(options, ["experiments", "estimate"]) as (model, arguments):
        found = fitting.fit(
            model,
            _experiments(options, arguments, "experiments"),
            _estimate(options.estimate) or arguments.get("estimate"),
            loss=options.loss,
            starts=options.starts,
            max_iterations=options.max_iterations,
            **_conditions(arguments),
        )
    print(found)
    for file in options.files:  # a failed fit must not take the place of a good one
        write(found, file if found.converged else file.with_suffix(".partial" + file.suffix), None)
    write(found, None, options.plot)
    if not found.converged:
        raise AcausalError("The fit did not converge.")


def validate(options: argparse.Namespace) -> None:
    if options.report:
        saving.check_validation_name(options.report)
    with requested(options, ["validation", "limits"]) as (model, arguments):
        conditions = _conditions(arguments)
        experiments = _experiments(options, arguments, "validation")
        limits = _limits(options.limit) or arguments.get("limits")
        check = validation.validate(model, experiments, limits=limits, **conditions)
    print(check)
    write(check, options.report, options.plot)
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
    if not options.data and name in arguments and not any(described):
        return arguments[name]
    if not (options.data and options.measured):
        raise ModelError(
            "Name the measurements, as in --data log.csv --measured rotor.w=Speed, or let the "
            f"model's file define `{name}` as a list of ac.Experiment."
        )
    return [
        Experiment.read(
            file,
            dict(options.input),
            dict(options.measured),
            sigma={path: _number(text) for path, text in options.sigma},
            method=options.method,
            estimate=_estimate(options.estimate_each),
            time=options.time,
            units=dict(options.unit),
        )
        for file in options.data
    ]


def _number(text: str) -> Any:
    """One with a unit stays text."""
    try:
        return float(text)
    except ValueError:
        return text


def _estimate(entries: Iterable[str]) -> dict[str, Any]:
    estimate = {}
    for entry in entries:
        path, _, text = map(str.strip, entry.partition("="))
        parts = [each.strip() or None for each in text.split(":")]
        if len(parts) not in (1, 3):
            raise ModelError(f"Write PATH, PATH=GUESS or PATH=GUESS:LOW:HIGH, not {entry!r}.")
        estimate[path] = tuple(parts) if len(parts) == 3 else parts[0]
    return estimate


def _limits(entries: Iterable[tuple[str, str]]) -> dict[str, dict[str, str]]:
    limits: dict[str, dict[str, str]] = {}
    for name, limit in entries:
        path, _, measure = name.partition(":")
        limits.setdefault(path, {})[measure or "rmse"] = limit
    return limits
