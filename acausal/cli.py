"""The command line: `acausal run` and `acausal check`."""

from __future__ import annotations

import argparse
import contextlib
import runpy
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import acausal
from acausal.config.checking import summary_for
from acausal.config.reading import OPTIONS, read_config
from acausal.config.request import Config
from acausal.data.formats import check_writable
from acausal.errors import (
    AcausalError,
    Interrupted,
    ModelError,
    SimulationError,
    counted,
    did_you_mean,
)
from acausal.modeling.component import Component
from acausal.simulation.model import Model
from acausal.simulation.result import Result
from acausal.simulation.simulate import simulate

_FAILED, _INTERRUPTED = 1, 130
_MOST_SHOWN = 20


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            options.command(options)
    except KeyboardInterrupt as stop:
        where = f" at t = {stop.time:.7g} s" if isinstance(stop, Interrupted) else ""
        print(f"Interrupted{where}.", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if options.traceback:
            raise
        print(f"error: {_explained(error)}", file=sys.stderr)
        return _FAILED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="acausal", description=acausal.__doc__)
    parser.add_argument("--version", action="version", version=f"acausal {acausal.__version__}")
    commands = parser.add_subparsers(required=True, metavar="{run,check}")
    run = commands.add_parser("run", help="simulate a model, and print or save the result")
    check = commands.add_parser("check", help="compile a model, find its start, and summarise it")
    for command, function in ((run, _run), (check, _check)):
        command.set_defaults(command=function)
        command.add_argument("model", help="a Python file that defines `model`, or file.py:name")
        command.add_argument(
            "--config", action=_Once, metavar="FILE", help="a TOML file, which flags override"
        )
        _add_pairs(command, "--variant", "PART=LEVEL", "choose a level, such as 'cell[*]=fine'")
        _add_pairs(command, "--set", "PATH=VALUE", "change a parameter, such as coil.L='2 mH'")
        _add_pairs(command, "--initial", "PATH=VALUE", "fix a value at the start")
        command.add_argument("--steady", action="store_true", help="start from the steady state")
        command.add_argument("--traceback", action="store_true", help="show Python's traceback")
    run.add_argument("--stop", help="such as 600 or '10 min'; default: the file's `stop`, or 1")
    run.add_argument("--start", help="the first time (0)")
    run.add_argument("--times", type=int, help="number of output times (501)")
    run.add_argument("--rtol", type=float, help="relative tolerance (1e-6)")
    run.add_argument("--atol", type=float, help="absolute tolerance (by each variable's size)")
    run.add_argument("--max-step", metavar="TIME", help="the longest step")
    run.add_argument("--solver", choices=["auto", "bdf", "radau"])
    run.add_argument(
        "--keep", dest="outputs", action="append", metavar="PATH", help="keep only these variables"
    )
    run.add_argument("--out", metavar="FILE", help="save the result as .csv, .npz or .mat")
    run.add_argument("--plot", metavar="FILE", help="save a plot as .png, .svg or .pdf")
    return parser


class _Once(argparse.Action):
    """By default a second value would silently take the place of the first."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"give {flag} once")
        setattr(namespace, self.dest, value)


def _add_pairs(command: argparse.ArgumentParser, flag: str, form: str, purpose: str) -> None:
    def pair(text: str) -> tuple[str, str]:
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value:
            raise argparse.ArgumentTypeError(f"write {form}, not {text!r}")
        return name, value

    command.add_argument(flag, type=pair, action="append", default=[], metavar=form, help=purpose)


@contextlib.contextmanager
def _requested(options: argparse.Namespace) -> Iterator[tuple[Model, dict[str, Any]]]:
    """The model and the options of its run: the flags over the TOML file over the model's file."""
    config = Config() if options.config is None else read_config(options.config)
    flags = Config(
        {name: value for name in OPTIONS if (value := getattr(options, name, None)) is not None},
        variants=dict(options.variant),
        parameters=dict(options.set),
        initial=["steady" if options.steady else None, dict(options.initial)],
    )
    arguments = config.arguments(flags)
    if "out" in arguments:
        check_writable(arguments["out"])
    system, namespace = _load(options.model)
    with config.blamed(system):
        model = config.model(system, flags)
    with config.blamed(model):
        yield model, {"stop": namespace.get("stop", 1.0)} | arguments


def _check(options: argparse.Namespace) -> None:
    with _requested(options) as (model, arguments):
        print(summary_for(model, arguments, checks_times=options.config is not None))


def _run(options: argparse.Namespace) -> None:
    with _requested(options) as (model, arguments):
        out, plot = arguments.pop("out", None), arguments.pop("plot", None)
        try:
            result = simulate(model, **arguments)
        except (SimulationError, Interrupted) as error:
            if out and error.result is not None and len(error.result.t):
                _save_partial(error.result, Path(out))
            raise
    print(_report(result))
    if out:
        result.save(out)
        print(f"Wrote {out}")
    if plot:
        result.plot(file=plot)
        print(f"Wrote {plot}")


def _save_partial(result: Result, out: Path) -> None:
    """Under a name of its own, so that nothing mistakes it for a whole run or loses an old one."""
    partial = out.with_suffix(".partial" + out.suffix)
    result.save(partial)
    print(f"Wrote the run so far to {partial}", file=sys.stderr)


def _report(result: Result) -> str:
    final, paths = result.final, result._default_paths()[:_MOST_SHOWN]
    width = max(map(len, paths), default=0)
    stats, ending = result.stats, f" ({result.terminated})" if result.terminated else ""
    events = f", {counted(stats.events, 'event')}" if stats.events else ""
    heading = (
        f"Simulated {result._title!r} to t = {final.t:g} s{ending}, in "
        f"{counted(stats.steps, 'step')}{events} and {stats.seconds:.2g} s. At the end:"
    )
    units = {path: "" if result.units[path] == "1" else result.units[path] for path in paths}
    lines = [f"  {path:<{width}}  {final[path]:.7g} {units[path]}".rstrip() for path in paths]
    return "\n".join([heading, *lines])


def _load(given: str) -> tuple[Component | Model, dict[str, Any]]:
    """The model that `file.py[:name]` names, and all that the file defines."""
    file, _, name = given.rpartition(":")
    if not file or not name.isidentifier():
        file, name = given, "model"
    if not Path(file).is_file():
        raise ModelError(f"There is no file {file}.")
    sys.path.insert(0, str(Path(file).resolve().parent))  # as for any script
    namespace = runpy.run_path(file, run_name=Path(file).stem.strip("_"))
    if name not in namespace:
        models = [key for key, value in namespace.items() if isinstance(value, Component | Model)]
        raise ModelError(
            f"{file} defines no {name!r}. Assign the system to `model`, or name it as "
            f"{file}:name.{did_you_mean(name, models)}"
        )
    found = namespace[name]
    model = found() if callable(found) else found
    if not isinstance(model, Component | Model):
        raise ModelError(
            f"{name} in {file} gives a {type(model).__name__}, not a System or a part."
        )
    return model, namespace


def _explained(error: Exception) -> str:
    """Our errors speak for themselves. A plain Python error gets the user's line."""
    if isinstance(error, AcausalError):
        return str(error)
    text = "".join(traceback.format_exception_only(error)).strip()
    ours = str(Path(__file__).parent), sys.prefix, sys.base_prefix, "<"
    frames = traceback.extract_tb(error.__traceback__)
    for frame in [frame for frame in frames if not frame.filename.startswith(ours)][-1:]:
        text += f"\n  at {frame.filename}:{frame.lineno}: {frame.line}"
    return f"{text}\nAdd --traceback for more."


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
