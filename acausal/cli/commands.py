"""The commands. Each takes the parsed flags, loads the model, and raises an error to fail."""

import contextlib
import functools
import runpy
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import acausal as ac
from acausal import Component, Interrupted, Model, SimulationError
from acausal.analysis.arguments import Target
from acausal.analysis.fitting import saving
from acausal.analysis.fitting.trial import TrialOptions
from acausal.cli.command_files import OutputFiles
from acausal.core.cards import unit_text
from acausal.core.errors import AcausalError, ModelError, collect_warnings, counted, did_you_mean
from acausal.core.wording import format_table
from acausal.frontends.python.translation.selection import read_rules
from acausal.frontends.python.translation.translate import translate_system, translate_topology
from acausal.io.pages import is_page
from acausal.io.result_files import check_writable
from acausal.ir.dump import dump_model
from acausal.ir.schematic import fold_topology
from acausal.ir.validator import validate_model
from acausal.plotting.plots import plot_diagram
from acausal.plotting.scales import Units, check_unit_names
from acausal.results.series import SeriesAccess
from acausal.simulation.model import as_model, flat_of
from acausal.simulation.overrides import apply_overrides
from acausal.simulation.result import find_summary_extremes
from acausal.simulation.run_config import OPTIONS, Config, check_run, read_config

_MAX_SUMMARY_ROWS = 20


@contextlib.contextmanager
def _open_request(
    options: Namespace, defined: Iterable[str] = (), preview: Callable[..., None] | None = None
) -> Iterator[tuple[Model, dict[str, Any]]]:
    """Yield the compiled model and the arguments of its run.

    Flags override the TOML file, which overrides `stop` and the `defined` names in the model's
    file. `preview` is called with the system and its variants before any equation is read. An
    error inside the block is traced to the line of the TOML file that caused it, if there is one.
    """
    config = Config() if options.config is None else read_config(options.config)
    initial = ["steady" if options.steady else None, _collect_pairs(options.initial, "--initial")]
    flags = Config(
        {name: value for name in OPTIONS if (value := getattr(options, name, None)) is not None},
        variants=_collect_pairs(options.variant, "--variant"),
        parameters=_collect_pairs(options.set, "--set"),
        initial=initial,
    )
    arguments = config.merge_arguments(flags)
    saving.remember_saved_fit(config)
    for file in arguments.get("out", []):
        check_writable(file)
    system, namespace = _load_model(options.model)
    with config.blame_keys(system):
        if preview:
            preview(system, [config.variants, flags.variants])
        model = config.build_model(system, flags)
    with config.blame_keys(model):
        own = {name: namespace[name] for name in ("stop", *defined) if name in namespace}
        yield model, {"stop": 1.0} | own | arguments


def _load_model(given: str) -> tuple[Component | Model, dict[str, Any]]:
    """Run `file.py[:name]`, and return the model and all that the file defines."""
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


def _collect_pairs(pairs: Iterable[tuple[str, Any]], flag: str) -> dict[str, Any]:
    """Return the values of a repeated flag as a dict. A name that occurs twice is an error."""
    values = {}
    for name, value in pairs:
        if name in values:
            raise ModelError(f"{flag} names {name} twice. Keep one.")
        values[name] = value
    return values


def check(options: Namespace) -> None:
    # The diagram and the dump precede the checks, since they help most when those fail.
    def preview(system: Component | Model, variants: list[Any]) -> None:
        if options.diagram or options.expand:
            _draw(options, system, variants)
        if options.dump:
            _dump(system, variants)

    with _open_request(options, preview=preview) as (model, arguments):
        OutputFiles.take_from_run(options, arguments)  # to refuse the files that a run would refuse
        print(check_run(model, arguments, checks_times=options.config is not None))


def _draw(options: Namespace, system: Component | Model, variants: list[Any]) -> None:
    if isinstance(system, Component):
        topology, _ = translate_topology(system, sum(map(read_rules, variants), ()))
    else:
        topology = flat_of(functools.reduce(as_model, variants, system)).topology
    default = f"{Path(options.model).stem}_diagram.png"
    files = [Path(name or default) for name in options.diagram or [default]]
    for file in OutputFiles(options, [], files).plots:
        plot_diagram(fold_topology(topology, options.expand), file)
        print(f"Wrote {file}")


def _dump(system: Component | Model, variants: list[Any]) -> None:
    if not isinstance(system, Component):
        raise ModelError("--dump needs the system itself, and this is a compiled model.")
    with collect_warnings():  # they come again when the model is compiled
        model = translate_system(system, sum(map(read_rules, variants), ()))
    validate_model(model)
    print(*dump_model(model), sep="\n", end="\n\n")


def run(options: Namespace) -> None:
    with _open_request(options) as (model, arguments):
        files = OutputFiles.take_from_run(options, arguments)
        units = _parse_units(options.units, files)
        try:
            result = ac.simulate(model, **arguments)
        except (SimulationError, Interrupted) as error:
            if error.result is not None and len(error.result.t):
                files.save_partial(error.result, "run")
            raise
    files.write(result, units=units, summarise=_summarise_run)


def _parse_units(flags: list[str], files: OutputFiles) -> Units:
    """Return the units of `--units`, checked as far as that is possible before the run."""
    entries = [entry.rpartition("=") for flag in flags for entry in flag.split(",")]
    if not entries:
        return None
    if not files.plots and not any(map(is_page, files.saved)):
        raise ModelError("--units needs --plot, or --out with .html. Data files are in SI units.")
    paths, units = ([entry[k].strip() for entry in entries] for k in (0, 2))
    if any(paths) != all(paths):
        raise ModelError("--units takes either units, as in degC,h, or only PATH=UNIT pairs.")
    check_unit_names(units)
    return _collect_pairs(zip(paths, units, strict=True), "--units") if all(paths) else units


def _summarise_run(result: ac.Result) -> str:
    """Return a heading, and the final, lowest and highest value of the main variables."""
    access, stats = SeriesAccess(result), result.stats
    ending = f" ({result.terminated})" if result.terminated else ""
    events = f", {counted(stats.events, 'event')}" if stats.events else ""
    heading = (
        f"Simulated {access.title!r} to t = {result.final.t:g} s{ending}, in "
        f"{counted(stats.steps, 'step')}{events} and {stats.seconds:.2g} s."
    )
    if not (paths := access.default_paths()[:_MAX_SUMMARY_ROWS]):
        return heading
    extremes = find_summary_extremes(result, paths)
    rows = [["", "at the end"] if extremes is None else ["", "at the end", "lowest", "highest"]]
    for k, path in enumerate(paths):
        values = [result.final[path], *([] if extremes is None else extremes[k])]
        rows.append([path, *(f"{x:.7g} {unit_text(access.unit(path))}".rstrip() for x in values)])
    return "\n".join([heading, *format_table(rows, "<" * len(rows[0]))])


def verify(options: Namespace) -> None:
    with _open_request(options) as (model, arguments):
        files = OutputFiles.take_from_run(options, arguments)
        found = ac.verify(model, tol=options.tol, **arguments)
    files.write(found, to_save=found.result)
    if found.passed is False or not found.trusted:
        raise SimulationError("The run is not verified.")


def sweep(options: Namespace) -> None:
    if not options.vary:
        raise ModelError("Say what to vary, as in --vary winding.R=0.4,0.5,0.6.")
    if options.workers is not None and options.workers < 1:
        raise ModelError(f"--workers takes a count from 1, not {options.workers}.")
    threads = ThreadPoolExecutor(options.workers) if options.workers else contextlib.nullcontext()
    with _open_request(options) as (model, arguments), threads as executor:
        files = OutputFiles.take_from_run(options, arguments)
        if page := next(filter(is_page, files.saved), None):
            raise ModelError(f"A sweep is saved as .csv, .npz or .mat, not as {page}.")
        if arguments["stop"] == "steady":  # a TOML file has these options for its runs over time
            arguments |= {name: getattr(options, name) for name in ("times", "solver", "max_step")}
        names, grid = apply_overrides(flat_of(model), None, arguments["inputs"])[0].names, {}
        for path, text in options.vary:
            if path in grid:
                raise ModelError(f"--vary names {path} twice. Give all its values at once.")
            grid[path] = _parse_range(Target(names, path), text) if ":" in text else text.split(",")
        try:
            runs = ac.sweep(model, values=grid, executor=executor, **arguments)
        except Interrupted as stop:
            if stop.result.ok.any():
                files.save_partial(stop.result, "sweep")
            raise
    files.write(runs)
    if runs.failures:
        raise SimulationError(f"{counted(len(runs.failures), 'run')} of {len(runs):,} failed.")


def _parse_range(target: Target, text: str) -> Any:
    """Return the values of FROM:TO:COUNT or FROM:TO:COUNT:log."""
    fields = [field.strip() for field in text.split(":")]
    count, is_log = fields[2] if len(fields) > 2 else "", fields[3:] == ["log"]
    if not count.isdecimal() or int(count) < 2 or (fields[3:] and not is_log):
        raise ModelError(
            f"In --vary {target.label}, write FROM:TO:COUNT with a count from 2, as in 0.4:0.6:5, "
            f"or FROM:TO:COUNT:log; not {text!r}."
        )
    ends = np.array([target.convert(fields[0]), target.convert(fields[1])])
    if not np.isfinite(ends).all() or (is_log and not (ends[0] * ends[1] > 0).all()):
        sign = ", of one sign and not 0" if is_log else ""
        raise ModelError(f"In --vary {target.label}, the ends of {text!r} must be finite{sign}.")
    return (np.geomspace if is_log else np.linspace)(ends[0], ends[1], int(count))


def linearize(options: Namespace) -> None:
    for out in options.files:
        if out.suffix.lower() not in (".npz", ".mat") or not out.parent.is_dir():
            raise ModelError(f"--out takes a .npz or .mat file in a folder that exists, not {out}.")
    if bool(options.target) != bool(options.free):
        raise ModelError("--target and --free go together: free one input for each target.")
    with _open_request(options) as (model, arguments):
        files = OutputFiles(options, options.files, options.plot)
        conditions: dict[str, Any] = {
            "start": arguments.get("start", 0.0),
            # Here `inputs=` names the linear model's inputs, so their values go in `parameters=`.
            "parameters": arguments["inputs"] | arguments["parameters"],
            "initial": [entry for entry in arguments["initial"] if entry != "steady"],
            "guess": arguments["guess"],
        }
        at: Any = "steady" if "steady" in arguments["initial"] else None
        if options.target:
            targets = _collect_pairs(options.target, "--target")
            at = ac.trim(model, targets, options.free, **conditions)
            print(at)
        conditions |= {"inputs": options.inputs, "outputs": arguments.get("outputs")}
        linear = ac.linearize(model, at=at, states=options.states, **conditions)
    files.write(linear)


def fit(options: Namespace) -> None:
    for file in options.files:
        saving.check_fit_name(file)
    with _open_request(options, ["experiments", "estimate"]) as (model, arguments):
        experiments = _read_experiments(options, arguments, "experiments")
        files = OutputFiles(options, options.files, options.plot)
        estimate = _parse_estimates(options.estimate, "--estimate") or arguments.get("estimate")
        search = {name: getattr(options, name) for name in ("loss", "starts", "max_iterations")}
        found = ac.fit(model, experiments, estimate, **search, **_select_fit_options(arguments))
    files.write(found, is_partial=not found.converged)
    if not found.converged:
        raise AcausalError("The fit did not converge.")


def validate(options: Namespace) -> None:
    for file in options.files:
        saving.check_validation_name(file)
    with _open_request(options, ["validation", "limits"]) as (model, arguments):
        experiments = _read_experiments(options, arguments, "validation")
        files = OutputFiles(options, options.files, options.plot)
        limits = _parse_limits(options.limit) or arguments.get("limits")
        found = ac.validate(model, experiments, limits=limits, **_select_fit_options(arguments))
    files.write(found)
    if found.passed is None:
        raise AcausalError("Without a limit nothing can pass. Give one, as in --limit case.T=0.5.")
    if not found.passed:
        raise AcausalError("The model does not meet the limits.")


def _select_fit_options(arguments: dict[str, Any]) -> dict[str, Any]:
    selected = {name: arguments[name] for name in TrialOptions._fields if name in arguments}
    return selected | {"initial": [entry for entry in arguments["initial"] if entry]}


def _read_experiments(options: Namespace, arguments: dict[str, Any], name: str) -> Any:
    """Return the experiments that the flags describe, or else `name` from the model's file."""
    details = options.measured, options.input, options.sigma, options.unit, options.estimate_each
    has_flags = options.data or any(details) or options.time or options.method != "linear"
    if name in arguments and not has_flags:
        return arguments[name]
    if not (options.data and options.measured):
        raise ModelError(
            "Name the measurements, as in --data log.csv --measured rotor.w=Speed, or let the "
            f"model's file define `{name}` as a list of ac.Experiment."
        )
    sigma = _collect_pairs(options.sigma, "--sigma")
    for path, text in sigma.items():
        with contextlib.suppress(ValueError):  # a value with a unit stays text
            sigma[path] = float(text)
    return [
        ac.Experiment.read(
            file,
            _collect_pairs(options.input, "--input"),
            _collect_pairs(options.measured, "--measured"),
            sigma=sigma,
            method=options.method,
            estimate=_parse_estimates(options.estimate_each, "--estimate-each"),
            time=options.time,
            units=_collect_pairs(options.unit, "--unit"),
        )
        for file in options.data
    ]


def _parse_estimates(entries: Iterable[str], flag: str) -> dict[str, Any]:
    pairs = []
    for entry in entries:
        path, _, text = map(str.strip, entry.partition("="))
        fields = [field.strip() or None for field in text.split(":")]
        if len(fields) not in (1, 3):
            raise ModelError(f"Write PATH, PATH=GUESS or PATH=GUESS:LOW:HIGH, not {entry!r}.")
        pairs.append((path, tuple(fields) if len(fields) == 3 else fields[0]))
    return _collect_pairs(pairs, flag)


def _parse_limits(entries: Iterable[tuple[str, str]]) -> dict[str, dict[str, str]]:
    limits: dict[str, dict[str, str]] = {}
    for name, limit in entries:
        path, _, measure = name.partition(":")
        own, measure = limits.setdefault(path, {}), measure or "rmse"
        if measure in own:
            raise ModelError(f"--limit names {path}:{measure} twice. Keep one.")
        own[measure] = limit
    return limits
