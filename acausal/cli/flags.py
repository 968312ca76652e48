"""Declares the commands and their flags."""

import argparse
import re
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import acausal
from acausal.cli import commands

_GUESS = "PATH[=GUESS[:LOW:HIGH]]"
_PLOT = "save a plot as .png, .svg or .pdf"


def parse_flags(arguments: Sequence[str]) -> argparse.Namespace:
    """Parse a command line. In `--diagram model.py`, the file is the model and not the picture."""
    words = list(arguments)
    for k, following in enumerate(words[1:]):
        if words[k] == "--diagram" and re.search(r"\.py(:\w+)?$", following):
            words[k] = "--diagram="
    return build_parser().parse_args(words)


def build_parser() -> ArgumentParser:
    # With abbreviations, any new flag could make one in a user's script ambiguous.
    parser = ArgumentParser(prog="acausal", description=acausal.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"acausal {acausal.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="command")

    def add(function: Any, purpose: str, steady: str = "start from the steady state") -> Any:
        command = subparsers.add_parser(function.__name__, help=purpose, allow_abbrev=False)
        command.register("action", None, _StoreOnce)
        command.set_defaults(command=function)
        _add_model_flags(command, steady)
        return command

    run = add(commands.run, "simulate a model, and print or save the result")
    _add_run_flags(run)
    purpose = "for the plot and the .html report: such as degC,h, or copper.T=degC,time=h"
    _add_list(run, "--units", "UNITS", purpose)

    check = add(commands.check, "compile a model, find its start, and summarise it")
    purpose = "draw the connections as .png, .svg or .pdf (the model's name with _diagram.png)"
    _add_list(check, "--diagram", "FILE", purpose, nargs="?", const="")
    purpose = "open this subsystem or array in the diagram; '*' opens all subsystems"
    _add_list(check, "--expand", "PATH", purpose)
    purpose = "first print the classes, instances and connections that the compiler reads"
    check.add_argument("--dump", action="store_true", help=purpose)

    sweep = add(commands.sweep, "run a model for many values, on all cores")
    purpose = "a list such as 1,2,5, or FROM:TO:COUNT, or FROM:TO:COUNT:log; several make a grid"
    _add_pairs(sweep, "--vary", "PATH=VALUES", purpose)
    sweep.add_argument("--workers", type=int, metavar="N", help="threads (one for each core)")
    _add_run_flags(sweep, ", or 'steady' for steady states")

    linear = add(commands.linearize, "find the state-space model at a point", "at the steady state")
    for flag, name, purpose in (
        ("--input", "inputs", "an input of the linear model"),
        ("--output", "outputs", "an output of the linear model"),
        ("--state", "states", "choose and order the states"),
        ("--free", "free", "an input or parameter that may change to meet the targets"),
    ):
        _add_list(linear, flag, "PATH", purpose, dest=name, default=None)
    _add_pairs(linear, "--target", "PATH=VALUE", "at the steady state in which this holds")
    linear.add_argument("--start", help="the time of the point (0)")
    _add_files(linear, "--out", "save as .npz or .mat", dest="files", default=[])
    _add_files(linear, "--plot", _PLOT)

    verify = add(commands.verify, "estimate the numerical error of a run")
    verify.add_argument("--tol", help="fail if an error exceeds this share of its output's range")
    _add_run_flags(verify)

    fit = add(commands.fit, "estimate parameters from measurements")
    _add_data_flags(fit)
    _add_list(fit, "--estimate", _GUESS, "an unknown")
    fit.add_argument("--loss", default="linear", help="or soft_l1, huber, cauchy for outliers")
    fit.add_argument("--starts", type=int, default=1, metavar="N", help="number of searches")
    fit.add_argument("--max-iterations", type=int, default=200, metavar="N")
    _add_files(fit, "--out", "save as .toml, or a report as .html", dest="files", default=[])

    validate = add(commands.validate, "hold a model to other measurements; fails if it misses")
    _add_data_flags(validate)
    purpose = "the largest RMSE; or PATH:mae=, PATH:max_abs_error= or PATH:bias="
    _add_pairs(validate, "--limit", "PATH=VALUE", purpose)
    _add_files(validate, "--out", "save a report as .html", dest="files", default=[])
    return parser


def _add_model_flags(command: ArgumentParser, steady: str) -> None:
    command.add_argument("model", help="a Python file that defines `model`, or file.py:name")
    command.add_argument("--config", metavar="FILE", help="a TOML file, which flags override")
    _add_pairs(command, "--variant", "PART=LEVEL", "choose a level, such as 'cell[*]=fine'")
    _add_pairs(command, "--set", "PATH=VALUE", "change a parameter, such as coil.L='2 mH'")
    _add_pairs(command, "--initial", "PATH=VALUE", "fix a value at the start")
    command.add_argument("--steady", action="store_true", help=steady)
    command.add_argument("--traceback", action="store_true", help="show Python's traceback")


def _add_run_flags(command: ArgumentParser, other_stops: str = "") -> None:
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
    _add_list(command, "--keep", "PATH", "keep only these variables", dest="outputs", default=None)
    _add_files(command, "--out", "save as .csv, .npz or .mat; or one run as .html")
    _add_files(command, "--plot", _PLOT)


def _add_data_flags(command: ArgumentParser) -> None:
    _add_list(command, "--data", "FILE", "one for each experiment")
    _add_pairs(command, "--input", "PATH=COLUMN", "drive an input by a column")
    _add_pairs(command, "--measured", "PATH=COLUMN", "compare a variable with a column")
    _add_pairs(command, "--sigma", "PATH=VALUE", "the standard deviation of a measurement's noise")
    _add_pairs(command, "--unit", "COLUMN=UNIT", "where the header has none")
    command.add_argument("--time", metavar="COLUMN", help="if it is not clear which is the time")
    command.add_argument("--method", default="linear", help="for inputs; 'previous' holds them")
    purpose = "an unknown of each experiment, such as 'initial(tank.h)=0.5'"
    _add_list(command, "--estimate-each", _GUESS, purpose)
    command.add_argument("--rtol", type=float, help="relative tolerance (1e-8)")
    _add_files(command, "--plot", _PLOT)


class _StoreOnce(argparse.Action):
    """Stores a flag's value. With argparse's own action, a second value would replace it."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("flags_given", set())
        if self.dest in given:
            parser.error(f"give {flag} once")
        given.add(self.dest)
        setattr(namespace, self.dest, value)


def _add_list(command: ArgumentParser, flag: str, form: str, purpose: str, **more: Any) -> None:
    """Add a flag that may be repeated. With `default=None`, a TOML file or a default applies."""
    more.setdefault("default", [])
    command.add_argument(flag, action="append", metavar=form, help=purpose, **more)


def _add_files(command: ArgumentParser, flag: str, purpose: str, **more: Any) -> None:
    purpose += "; may be repeated"
    command.add_argument(flag, action="append", type=Path, metavar="FILE", help=purpose, **more)


def _add_pairs(command: ArgumentParser, flag: str, form: str, purpose: str) -> None:
    def parse_pair(text: str) -> tuple[str, str]:
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value:
            raise argparse.ArgumentTypeError(f"write {form}, not {text!r}")
        return name, value

    _add_list(command, flag, form, purpose, type=parse_pair)
