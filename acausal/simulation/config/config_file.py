"""Reads the file, and refuses what is wrong whatever the model."""

from __future__ import annotations

import codecs
import contextlib
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acausal.core.errors import AcausalError, DataError, did_you_mean
from acausal.simulation.config.run_config import FILES, OPTIONS, SECTIONS, Config, shown, typed
from acausal.tables.table import Table

FORMAT = 1
_GROUPS = "solver", "run", "simulation"
_SYNONYMS = {"method": "solver", "keep": "outputs"}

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


def read_config(file: str | Path) -> Config:
    """Raises a `DataError` that names the file and the key."""
    reader = _Reader(Path(file))
    document = _document(Path(file))
    with reader.at("format"):
        _check_format(document.pop("format", FORMAT))
    reader.read(document, "")
    return reader.config


def _document(file: Path) -> dict[str, Any]:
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
        raise DataError(f"{file} is not valid TOML: {error}.{_syntax_hint(text, error)}") from None


def _syntax_hint(text: str, error: Exception) -> str:
    found, lines = re.search(r"at line (\d+)", str(error)), text.rstrip().split("\n")
    line = lines[min(int(found[1]), len(lines)) - 1 if found else -1].strip()
    if re.search("overwrite|twice|Duplicate|redefine|mutate", str(error)):
        hint = "Give each key and each heading once."
        if "initial" in line:
            hint += " For a steady start with conditions, write steady = true and [initial]."
    else:
        hint = 'Texts, values with units, and paths with [ ] or * need quotes: "c[*].L" = "2 mH".'
    return f"\n  {line[:200]}\n{hint}"


def _check_format(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise DataError(f"it takes a whole number such as {FORMAT}, not {shown(version)}")
    if version > FORMAT:
        raise DataError(
            f"it has format {version}, and this version reads up to {FORMAT}. Upgrade acausal"
        )


class _Reader:
    def __init__(self, file: Path) -> None:
        self.config, self._folder = Config(file=file), file.parent
        self._places: dict[object, str] = {}

    @contextlib.contextmanager
    def at(self, key: str) -> Iterator[None]:
        try:
            yield
        except AcausalError as error:
            raise DataError(self.config.fault(key, str(error))) from None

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
                getattr(self.config, key).update(self._section(key, value, key))
            else:
                self._read_option(_SYNONYMS.get(key, key), value, place)

    def _claim(self, thing: object, place: str) -> None:
        if thing in self._places:
            earlier = self._places[thing]
            also = "" if earlier == place else f", also as {earlier}"
            raise DataError(f"it is given twice{also}. Keep one")
        self._places[thing] = place

    def _read_option(self, name: str, value: Any, place: str) -> None:
        with self.at(place):
            if name not in (*OPTIONS, "steady"):
                raise DataError(f"there is no such key.{_suggestion(name, value)}")
            self._claim(name, place)
            if name != "steady":
                option = OPTIONS[name](value, name)
                self.config.options[name] = [self._folder / option] if name in FILES else option
            elif typed(value, (bool,)):
                self.config.initial.insert(0, "steady")

    def _read_initial(self, value: Any, place: str) -> None:
        if value == "steady":
            self._read_option("steady", True, place)
            return
        for k, entry in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(entry, dict):
                self.config.initial.append(self._section("initial", entry, ("initial", k)))
            elif entry == "steady":
                self.config.initial.append(entry)
            else:
                with self.at(place):
                    raise DataError(f'it takes "steady" or conditions, not {shown(entry)}')

    def _section(self, name: str, entries: Any, scope: object) -> dict[str, Any]:
        if not isinstance(entries, dict):
            with self.at(name):
                raise DataError(f"write the heading [{name}], and under it a line for each path")
        holds_tables, values = name in ("parameters", "inputs"), {}
        for path, value in _flattened(entries, "", holds_tables):
            with self.at(place := f"[{name}] {path}"):
                # An input may stand in either of two sections.
                self._claim(("parameters" if holds_tables else scope, path), place)
                values[path] = self._value(name, value)
        # The keys of TOML have no order, so the more specific wins.
        order = sorted(values, key=lambda path: ("*" not in path, path.endswith("]")))
        return {path: values[path] for path in order}

    def _value(self, section: str, value: Any) -> Any:
        if section == "variants":
            if not isinstance(value, str):
                raise DataError(f"it takes the name of a level in quotes, not {shown(value)}")
            return value
        if isinstance(value, list):
            return [self._value(section, each) for each in value]
        if isinstance(value, dict) and section in ("parameters", "inputs"):
            return self._table(value)
        is_flag = isinstance(value, bool) and section != "parameters"
        if not is_flag and type(value) not in (int, float, str):
            raise DataError(f'it takes a number, or a text such as "2 mH", not {shown(value)}')
        return value

    def _table(self, given: dict[str, Any]) -> Table:
        is_inline = "file" not in given and isinstance(given.get("y"), list)
        for key, value in given.items():
            known = _TABLE_KEYS if is_inline else _FILE_KEYS
            if key not in known:
                raise DataError(f"a table has no key {key!r}.{did_you_mean(key, known)}")
            typed(value, known[key], f"its {key}")
        if "file" not in given and not (is_inline and "x" in given):
            raise DataError('a table needs file = "name.csv", or the lists x and y')
        options = {key: value for key, value in given.items() if key != "file"}
        try:
            if is_inline:
                return Table(**options)
            return Table.read(self._folder / given["file"], **options)
        except (TypeError, ValueError, AttributeError) as error:  # a wrong type within a list
            raise DataError(f"a list of this table holds a wrong kind of value ({error})") from None


def _flattened(
    entries: Mapping[str, Any], prefix: str, holds_tables: bool
) -> Iterator[tuple[str, Any]]:
    for key, value in entries.items():
        path = _joined(prefix, key.strip())
        if isinstance(value, dict) and value and not (holds_tables and _is_table(value)):
            yield from _flattened(value, path, holds_tables)
        else:
            yield path, value


def _joined(prefix: str, key: str) -> str:
    if not prefix:
        return key
    if key.startswith("der(") and key.endswith(")"):
        return f"der({_joined(prefix, key[4:-1])})"
    return f"{prefix}[{key}]" if key.isdecimal() else f"{prefix}.{key}"


def _is_table(entries: Mapping[str, Any]) -> bool:
    """A part may have parameters of the same names, but those hold no words."""
    keys = "file", "x", "y", "method", "outside"
    has_words = any(re.match(r"[^\W\d]", v) for k in keys if isinstance(v := entries.get(k), str))
    has_lists = all(isinstance(entries.get(key), list) for key in "xy")
    return has_words or has_lists or isinstance(entries.get("file"), str)


def _suggestion(key: str, value: Any) -> str:
    hint = did_you_mean(key, [*OPTIONS, "steady", *SECTIONS, *_GROUPS, "format"])
    if key == "format":
        return " Put it above the first [heading]."
    if not hint.endswith("?") and ("." in key or isinstance(value, dict)):
        return " Paths belong under [parameters], [inputs], [initial], [guess] or [variants]."
    return hint
