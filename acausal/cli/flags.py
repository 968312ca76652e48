"""The commands and their flags."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import acausal
from acausal.cli import measurements, running, studies

_GUESS = "PATH[=GUESS[:LOW:HIGH]]"


def parsed(arguments: Sequence[str]) -> argparse.Namespace:
    """In `--diagram model.py`, the file is the model and no name for the picture."""
    words = list(arguments)
    for k, following in enumerate(words[1:]):
        if words[k] == "--diagram" and re.search(r"\.py(:\w+)?$", following):
            words[k] = "--diagram="
    return parser().parse_args(words)


def parser() -> argparse.ArgumentParser:
    # With abbreviations, any new flag could make one in a user's script ambiguous.
    parser = argparse.ArgumentParser(
        prog="acausal", description=acausal.__doc__, allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"acausal {acausal.__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")

    def add(function: Any, purpose: str, steady: str = "start from the steady state") -> Any:
        command = commands.add_parser(function.__name__, help=purpose, allow_abbrev=False)
        command.register("action", None, _Once)
        command.set_defaults(command=function)
        _add_model_flags(command, steady)
        return command

    run = add(running.run, "simulate a model, and print or save the result")
    _add_run_flags(run, "")
    purpose = "for the plot and the .html report: such as degC,h, or copper.T=degC,time=h"
    run.add_argument("--units", action="append", default=[], metavar="UNITS", help=purpose)
    _add_diagram_flags(add(running.check, "compile a model, find its start, and summarise it"))
    _add_sweep_flags(add(studies.sweep, "run a model for many values, on all cores"))
    _add_linear_flags(
        add(studies.linearize, "find the state-space model at a point", "at the steady state")
    )
    verify = add(running.verify, "estimate the numerical error of a run")
    verify.add_argument("--tol", help="fail if an error exceeds this share of its output's range")
    _add_run_flags(verify, "")
    _add_fit_flags(add(measurements.fit, "estimate parameters from measurements"))
    validate = add(measurements.validate, "hold a model to other measurements; fails if it misses")
    _add_data_flags(validate)
    purpose = "the largest RMSE; or PATH:mae=, PATH:max_abs_error= or PATH:bias="
    _add_pairs(validate, "--limit", "PATH=VALUE", purpose)
    _add_files(validate, "--out", "save a report as .html", dest="files", default=[])
    return parser


def _add_model_flags(command: argparse.ArgumentParser, steady: str) -> None:
    command.add_argument("model", help="a Python file that defines `model`, or file.py:name")
    command.add_argument("--config", metavar="FILE", help="a TOML file, which flags override")
    _add_pairs(command, "--variant", "PART=LEVEL", "choose a level, such as 'cell[*]=fine'")
    _add_pairs(command, "--set", "PATH=VALUE", "change a parameter, such as coil.L='2 mH'")
    _add_pairs(command, "--initial", "PATH=VALUE", "fix a value at the start")
    command.add_argument("--steady", action="store_true", help=steady)
    command.add_argument("--traceback", action="store_true", help="show Python's traceback")


def _add_run_flags(command: argparse.ArgumentParser, other_stops: str) -> None:
    command.add_argument(
        "--stop", help=f"such as 600 or '10 min'{other_stops}; default: the file's `stop`, or 1"
    )
    command.add_argument("--start", help="the first time (0)")
    purpose = "exactly this many even output times; by default 501, and more where needed"
    command.add_argument("--times", type=int, metavar="N", help=purpose)
    command.add_argument("--rtol", type=float, help="relative tolerance (1e-6)")
    command.add_argument("--atol", type=float, help="absolute tolerance (by each variable's size)")
    command.add_argument("--max-step", metavar="TIME", help="the longest step")
    command.add_argument("--solver", choices=["auto", "bdf", "radau"])
    command.add_argument(
        "--keep", dest="outputs", action="append", metavar="PATH", help="keep only these variables"
    )
    _add_files(command, "--out", "save as .csv, .npz or .mat; or one run as .html")
    _add_files(command, "--plot", "save a plot as .png, .svg or .pdf")


def _add_diagram_flags(command: argparse.ArgumentParser) -> None:
    purpose = "draw the connections as .png, .svg or .pdf (the model's name with _diagram.png)"
    command.add_argument(
        "--diagram", action="append", nargs="?", const="", metavar="FILE", help=purpose
    )
    purpose = "open this subsystem or array in the diagram; '*' opens all subsystems"
    command.add_argument("--expand", action="append", default=[], metavar="PATH", help=purpose)


def _add_sweep_flags(command: argparse.ArgumentParser) -> None:
    purpose = "a list such as 1,2,5, or FROM:TO:COUNT, or FROM:TO:COUNT:log; several make a grid"
    _add_pairs(command, "--vary", "PATH=VALUES", purpose)
    command.add_argument("--workers", type=int, metavar="N", help="threads (one for each core)")
    _add_run_flags(command, ", or 'steady' for steady states")


def _add_linear_flags(command: argparse.ArgumentParser) -> None:
    for flag, name, purpose in (
        ("--input", "inputs", "an input of the linear model"),
        ("--output", "outputs", "an output of the linear model"),
        ("--state", "states", "choose and order the states"),
        ("--free", "free", "an input or parameter that may change to meet the targets"),
    ):
        command.add_argument(flag, dest=name, action="append", metavar="PATH", help=purpose)
    _add_pairs(command, "--target", "PATH=VALUE", "at the steady state in which this holds")
    command.add_argument("--start", help="the time of the point (0)")
    _add_files(command, "--out", "save as .npz or .mat", dest="files", default=[])
    _add_files(command, "--plot", "save a plot as .png, .svg or .pdf")


def _add_data_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--data", action="append", metavar="FILE", help="one for each experiment")
    _add_pairs(command, "--input", "PATH=COLUMN", "drive an input by a column")
    _add_pairs(command, "--measured", "PATH=COLUMN", "compare a variable with a column")
    _add_pairs(command, "--sigma", "PATH=VALUE", "the standard deviation of a measurement's noise")
    _add_pairs(command, "--unit", "COLUMN=UNIT", "where the header has none")
    command.add_argument("--time", metavar="COLUMN", help="if it is not clear which is the time")
    command.add_argument("--method", default="linear", help="for inputs; 'previous' holds them")
    purpose = "an unknown of each experiment, such as 'initial(tank.h)=0.5'"
    command.add_argument(
        "--estimate-each", action="append", default=[], metavar=_GUESS, help=purpose
    )
    command.add_argument("--rtol", type=float, help="relative tolerance (1e-8)")
    _add_files(command, "--plot", "save a plot as .png, .svg or .pdf")


def _add_fit_flags(command: argparse.ArgumentParser) -> None:
    _add_data_flags(command)
    command.add_argument(
        "--estimate", action="append", default=[], metavar=_GUESS, help="an unknown"
    )
    command.add_argument("--loss", default="linear", help="or soft_l1, huber, cauchy for outliers")
    command.add_argument("--starts", type=int, default=1, metavar="N", help="number of searches")
    command.add_argument("--max-iterations", type=int, default=200, metavar="N")
    _add_files(command, "--out", "save as .toml, or a report as .html", dest="files", default=[])


class _Once(argparse.Action):
    """Stores a flag's value. With argparse's own action a second would silently replace it."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("flags_given", set())
        if self.dest in given:
            parser.error(f"give {flag} once")
        given.add(self.dest)
        setattr(namespace, self.dest, value)


def _add_files(command: argparse.ArgumentParser, flag: str, purpose: str, **more: Any) -> None:
    purpose += "; may be repeated"
    command.add_argument(flag, action="append", type=Path, metavar="FILE", help=purpose, **more)


def _add_pairs(command: argparse.ArgumentParser, flag: str, form: str, purpose: str) -> None:
    def pair(text: str) -> tuple[str, str]:
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value:
            raise argparse.ArgumentTypeError(f"write {form}, not {text!r}")
        return name, value

    command.add_argument(flag, type=pair, action="append", default=[], metavar=form, help=purpose)
