"""The configuration of a run, from a TOML file or the command line: reading it and applying it."""

from __future__ import annotations

import codecs
import contextlib
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from acausal.core.errors import AcausalError, DataError, collect_warnings, did_you_mean
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.selection import read_rules
from acausal.simulation.flattening import flatten
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import merge_conditions
from acausal.simulation.preparation import prepare, with_overrides
from acausal.simulation.program_paths import select_outputs
from acausal.simulation.settings import (
    SOLVERS,
    Settings,
    check_number,
    make_output_times,
    with_method,
)
from acausal.simulation.summary import summarise
from acausal.tables.table import Table

FORMAT = 1
SECTIONS = "variants", "parameters", "inputs", "initial", "guess"
FILES = "out", "plot"
OPTIONS = "stop", "start", "rtol", "atol", "max_step", "solver", "times", "outputs", *FILES
_GROUPS = "solver", "run", "simulation"
_SYNONYMS = {"method": "solver", "keep": "outputs"}
_TYPE_NAMES: dict[type, str] = {str: "a text", int: "a whole number", float: "a number"}
_TYPE_NAMES |= {bool: "true or false", list: "a list", dict: "a TOML table"}

# The keys of a table, and the types that each takes.
_TABLE_KEYS: dict[str, tuple[type, ...]] = {
    "method": (str, list),
    "outside": (str, list),
    "smoothing": (bool, int, float, str),
    "degree": (int, list),
    "units": (list,),
    "name": (str,),
    "x": (list,),
    "y": (list,),
}
_FILE_KEYS = _TABLE_KEYS | {
    "x": (str, int, list),
    "y": (str, int),
    "units": (list, dict),
    "sheet": (str, int),
    "header_line": (int,),
    "missing": (str, list),
    "max_bytes": (int, float),
    **dict.fromkeys(["file", "table", "separator", "decimal", "encoding"], (str,)),
    **dict.fromkeys(["grid", "day_first"], (bool,)),
}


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

    def build_model(self, system: Component | Model, flags: Config) -> Model:
        """Return the model with the levels of this file, overridden by those of the flags."""
        if isinstance(system, Component):
            return Model(flatten(system, read_rules(self.variants) + read_rules(flags.variants)))
        return as_model(as_model(system, self.variants), flags.variants)

    def merge_arguments(self, flags: Config) -> dict[str, Any]:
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
    def blame_keys(self, subject: Component | Model) -> Iterator[None]:
        """Add the file and the key to an error that one entry causes by itself."""
        try:
            yield
        except AcausalError as error:
            for key, attempt in self._list_attempts(subject, error) if self.file else ():
                try:
                    with collect_warnings():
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
        override = partial(with_overrides, subject, Settings())
        for path, value in self.parameters.items():
            yield f"[parameters] {path}", partial(override, {path: value}, None)
        for path, value in self.inputs.items():
            yield f"[inputs] {path}", partial(override, None, {path: value})
        names = flat_of(subject).names
        starts = [("initial", e) for e in self.initial if e != "steady"]
        for option, entries in [*starts, ("guess", self.guess)]:
            for path, value in entries.items():
                attempt = partial(merge_conditions, names, {}, {path: value}, option)
                yield f"[{option}] {path}", attempt
        if str(error).startswith("In outputs="):
            yield "outputs", partial(check_run, subject, self.merge_arguments(Config()), False)


def check_run(model: Model, given: Mapping[str, Any], checks_times: bool) -> str:
    """Do all that `simulate` would do before its first step, and return a summary of the model."""
    start = given.get("start", 0.0)
    if checks_times:
        make_output_times(given.get("times", 2), start, check_number(given["stop"], "stop", "s"))
    method = "bdf", given.get("rtol", 1e-6), given.get("atol"), None
    values = map(given.get, ("parameters", "inputs", "initial", "guess"))
    run = prepare(model, with_method(Settings(start, start), *method), *values)
    run.with_program(lambda program, _: select_outputs(program, given.get("outputs")))
    return run.with_program(lambda program, p: summarise(program, p, run.settings))


def read_config(file: str | Path) -> Config:
    """Read a configuration. An error in it raises a `DataError` that names the file and the key."""
    reader, document = _ConfigReader(Path(file)), _load(Path(file))
    with reader.blame("format"):
        if type(version := document.pop("format", FORMAT)) is not int or version < 1:
            raise DataError(f"it takes a whole number such as {FORMAT}, not {_describe(version)}")
        if version > FORMAT:
            raise DataError(
                f"it has format {version}, and this version reads up to {FORMAT}. Upgrade acausal"
            )
    reader.read(document, "")
    return reader.config


def _load(file: Path) -> dict[str, Any]:
    try:
        data = file.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        beside = [each.name for each in file.parent.glob("*.toml")]
        hint = did_you_mean(file.name, beside)
        raise DataError(f"Cannot read {file}: {error.strerror or error}.{hint}") from None
    except UnicodeError:
        raise DataError(f"Cannot read {file}: it is not text in UTF-8. Save it as that.") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise DataError(
            f"{file} is not valid TOML: {error}.{_suggest_syntax(text, error)}"
        ) from None


def _suggest_syntax(text: str, error: Exception) -> str:
    found, lines = re.search(r"at line (\d+)", str(error)), text.rstrip().split("\n")
    line = lines[min(int(found[1]), len(lines)) - 1 if found else -1].strip()
    if re.search("overwrite|twice|Duplicate|redefine|mutate", str(error)):
        hint = "Give each key and each heading once."
        if "initial" in line:
            hint += " For a steady start with conditions, write steady = true and [initial]."
    else:
        hint = 'Texts, values with units, and paths with [ ] or * need quotes: "c[*].L" = "2 mH".'
    return f"\n  {line[:200]}\n{hint}"


def _describe(value: Any) -> str:
    if isinstance(value, list | dict):
        return _TYPE_NAMES[type(value)] if value else "an empty one"
    return repr(value) if isinstance(value, str) else str(value).lower()


def _check_type(value: Any, types: tuple[type, ...], subject: str = "it") -> Any:
    if type(value) not in types:
        wanted = [_TYPE_NAMES[each] for each in types if each is not int or float not in types]
        raise DataError(f"{subject} takes {' or '.join(wanted)}, not {_describe(value)}")
    return value


def _convert_option(name: str, value: Any) -> Any:
    is_list, quantity = isinstance(value, list) and value, (int, float, str)
    if name in ("start", "stop"):
        return check_number(_check_type(value, quantity), name, "s")
    if name in ("rtol", "atol", "max_step"):
        given = {"rtol": 1e-6, "atol": None, "max_step": None, name: _check_type(value, quantity)}
        return getattr(with_method(Settings(), "auto", **given), name)
    if name == "outputs":
        return [_check_type(path, (str,), "each entry") for path in (value if is_list else [value])]
    if name == "times" and is_list:
        return [check_number(_check_type(each, quantity), name, "s") for each in value]
    if name == "times" and value != "steps" and not (type(value) is int and value >= 2):
        raise DataError(
            f'it takes a count from 2, a list of times or "steps", not {_describe(value)}'
        )
    if name == "solver" and _check_type(value, (str,)).lower() not in SOLVERS:
        raise DataError(f"there is no solver {value!r}.{did_you_mean(value, SOLVERS)}")
    if name in FILES and not _check_type(value, (str,)):
        raise DataError("it takes the name of a file")
    return value.lower() if name == "solver" else value


class _ConfigReader:
    def __init__(self, file: Path) -> None:
        self.config, self._folder = Config(file=file), file.parent
        self._places: dict[object, str] = {}

    @contextlib.contextmanager
    def blame(self, key: str) -> Iterator[None]:
        try:
            yield
        except AcausalError as error:
            raise DataError(self.config.describe_fault(key, str(error))) from None

    def read(self, entries: dict[str, Any], heading: str) -> None:
        for key, value in entries.items():
            place = f"[{heading}] {key}" if heading else key
            if key in _GROUPS and isinstance(value, dict):
                self.read(value, f"{heading}.{key}".lstrip("."))
            elif key == "fit" and not heading and isinstance(value, dict):
                self.config.fit = value
            elif key == "initial":
                self._read_initial(value, place)
            elif key in SECTIONS:
                getattr(self.config, key).update(self._read_section(key, value, key))
            else:
                self._read_option(_SYNONYMS.get(key, key), value, place)

    def _claim(self, thing: object, place: str) -> None:
        """Raise if this option or path has already been given."""
        if thing in self._places:
            earlier = self._places[thing]
            also = "" if earlier == place else f", also as {earlier}"
            raise DataError(f"it is given twice{also}. Keep one")
        self._places[thing] = place

    def _read_option(self, name: str, value: Any, place: str) -> None:
        with self.blame(place):
            if name not in (*OPTIONS, "steady"):
                raise DataError(f"there is no such key.{_suggest_key(name, value)}")
            self._claim(name, place)
            if name != "steady":
                option = _convert_option(name, value)
                self.config.options[name] = [self._folder / option] if name in FILES else option
            elif _check_type(value, (bool,)):
                self.config.initial.insert(0, "steady")

    def _read_initial(self, value: Any, place: str) -> None:
        if value == "steady":
            self._read_option("steady", True, place)
            return
        for k, entry in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(entry, dict):
                self.config.initial.append(self._read_section("initial", entry, ("initial", k)))
            elif entry == "steady":
                self.config.initial.append(entry)
            else:
                with self.blame(place):
                    raise DataError(f'it takes "steady" or conditions, not {_describe(entry)}')

    def _read_section(self, name: str, entries: Any, scope: object) -> dict[str, Any]:
        if not isinstance(entries, dict):
            with self.blame(name):
                raise DataError(f"write the heading [{name}], and under it a line for each path")
        holds_tables, values = name in ("parameters", "inputs"), {}
        for path, value in _flatten(entries, "", holds_tables):
            with self.blame(place := f"[{name}] {path}"):
                # An input may stand in either of two sections.
                self._claim(("parameters" if holds_tables else scope, path), place)
                values[path] = self._read_value(name, value)
        # The keys of TOML have no order, so the more specific wins.
        order = sorted(values, key=lambda path: ("*" not in path, path.endswith("]")))
        return {path: values[path] for path in order}

    def _read_value(self, section: str, value: Any) -> Any:
        if section == "variants":
            if not isinstance(value, str):
                raise DataError(f"it takes the name of a level in quotes, not {_describe(value)}")
            return value
        if isinstance(value, list):
            return [self._read_value(section, each) for each in value]
        if isinstance(value, dict) and section in ("parameters", "inputs"):
            return self._read_table(value)
        is_flag = isinstance(value, bool) and section != "parameters"
        if not is_flag and type(value) not in (int, float, str):
            raise DataError(f'it takes a number, or a text such as "2 mH", not {_describe(value)}')
        return value

    def _read_table(self, given: dict[str, Any]) -> Table:
        is_inline = "file" not in given and isinstance(given.get("y"), list)
        for key, value in given.items():
            known = _TABLE_KEYS if is_inline else _FILE_KEYS
            if key not in known:
                raise DataError(f"a table has no key {key!r}.{did_you_mean(key, known)}")
            _check_type(value, known[key], f"its {key}")
        if "file" not in given and not (is_inline and "x" in given):
            raise DataError('a table needs file = "name.csv", or the lists x and y')
        options = {key: value for key, value in given.items() if key != "file"}
        try:
            if is_inline:
                return Table(**options)
            return Table.read(self._folder / given["file"], **options)
        except (TypeError, ValueError, AttributeError) as error:  # a wrong type within a list
            raise DataError(f"a list of this table holds a wrong kind of value ({error})") from None


def _flatten(
    entries: Mapping[str, Any], prefix: str, holds_tables: bool
) -> Iterator[tuple[str, Any]]:
    for key, value in entries.items():
        path = _join_path(prefix, key.strip())
        if isinstance(value, dict) and value and not (holds_tables and _is_table(value)):
            yield from _flatten(value, path, holds_tables)
        else:
            yield path, value


def _join_path(prefix: str, key: str) -> str:
    if not prefix:
        return key
    if key.startswith("der(") and key.endswith(")"):
        return f"der({_join_path(prefix, key[4:-1])})"
    return f"{prefix}[{key}]" if key.isdecimal() else f"{prefix}.{key}"


def _is_table(entries: Mapping[str, Any]) -> bool:
    """Tell a table from a part with parameters of the same names, which hold no words."""
    keys = "file", "x", "y", "method", "outside"
    has_words = any(re.match(r"[^\W\d]", v) for k in keys if isinstance(v := entries.get(k), str))
    has_lists = all(isinstance(entries.get(key), list) for key in "xy")
    return has_words or has_lists or isinstance(entries.get("file"), str)


def _suggest_key(key: str, value: Any) -> str:
    hint = did_you_mean(key, [*OPTIONS, "steady", *SECTIONS, *_GROUPS, "format"])
    if key == "format":
        return " Put it above the first [heading]."
    if not hint.endswith("?") and ("." in key or isinstance(value, dict)):
        return " Paths belong under [parameters], [inputs], [initial], [guess] or [variants]."
    return hint
