"""The result file formats. `docs/limits.md` describes them."""

from __future__ import annotations

import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Callable, Mapping
from itertools import chain, repeat
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from acausal.arrays import Floats
from acausal.data.provenance import Provenance, as_decimals, as_entry, from_decimals
from acausal.errors import DataError

FORMAT_VERSION = 1
VERSION_KEY = "acausal_format"
_NAME_AND_UNIT = re.compile(r"(.*) \[([^\[\]]*)\]", re.DOTALL)
# An apostrophe keeps a spreadsheet from reading a formula, a number or a date. Depending on its
# language, a spreadsheet also starts a cell after a semicolon or a tab.
_NOT_TEXT = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@'\d.#$(]|[\t\r]|(?i:true|false)$)""")
_TEXT_MARK = re.compile(r"(?:^|(?<=[;\t\r\n]))'")
_LONGEST_HEADER = 2**26
_PAGE_SUFFIXES = ".html", ".htm"


class Columns(NamedTuple):
    t: Floats
    names: list[str]
    units: list[str]
    values: Floats
    """A line for each name."""
    provenance: Provenance | None = None


def is_page(path: str | os.PathLike[str]) -> bool:
    """Whether the name asks for a report, which `report.page` writes."""
    return Path(path).suffix.lower() in _PAGE_SUFFIXES


def refuse_page(start: bytes) -> None:
    """By the first bytes of a file that is to be read."""
    if start.lower().startswith(b"<!doctype html") and VERSION_KEY.encode() in start:
        raise DataError(
            "it is a report, for a browser. To read a result again, save it as .csv, .npz or .mat"
        )


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a hopeless path before any work is spent on its contents."""
    if not is_page(path):
        _writer_of(Path(path))
    check_folder(path)


def check_units_suit(path: str | os.PathLike[str], units: object) -> None:
    if units is not None and not is_page(path):
        raise DataError(
            f"{path}: a data file is always in SI units. units= is for .html reports and plots."
        )


def check_folder(path: str | os.PathLike[str]) -> None:
    file = Path(path)
    if not file.parent.is_dir():
        raise DataError(f"Cannot write {file}: there is no folder {file.parent}.")


def write(path: str | os.PathLike[str], columns: Columns) -> None:
    write_whole(path, lambda file: _writer_of(Path(path))(file, columns))


def write_whole(path: str | os.PathLike[str], fill: Callable[[BinaryIO], object]) -> None:
    """Replace a file only once its new contents are complete."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        try:
            with open(draft, "xb") as file:
                fill(file)
            if target.is_file() and os.name != "nt":  # there a read-only draft could not be deleted
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        may_be_open = os.name == "nt" and isinstance(error, PermissionError)
        hint = " If another program has it open, close it there." * may_be_open
        raise DataError(f"Cannot write {path}: {error.strerror or error}.{hint}") from error


def check_version(version: float) -> None:
    if version != FORMAT_VERSION:
        raise DataError(
            f"it has format {version:g}, and this version of acausal reads format "
            f"{FORMAT_VERSION}; upgrade acausal"
        )


def _write_csv(file: BinaryIO, columns: Columns) -> None:
    # The version is a column, not a comment, so that any program reads the file as it is.
    titles = map(_title, columns.names, columns.units)
    header = io.StringIO()
    csv.writer(header).writerow(["time [s]", *titles, VERSION_KEY])
    file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    tails = chain(as_decimals(columns.provenance, len(columns.t)), repeat(""))
    for time, values in zip(columns.t.tolist(), columns.values.T, strict=True):
        cells = ",".join(map(repr, [time, *values.tolist(), FORMAT_VERSION]))
        file.write(f"{cells}{next(tails)}\n".encode())


def _title(name: str, unit: str) -> str:
    title = f"{name} [{unit}]" if unit or _NAME_AND_UNIT.fullmatch(name) else name
    return _NOT_TEXT.sub("'", title)


def read_csv(file: BinaryIO) -> Columns | None:
    """None unless the file is as `write` leaves it. The general reader then takes it."""
    if VERSION_KEY.encode() not in file.read(_LONGEST_HEADER):
        return None
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        header = next(csv.reader(text))
        if header[-1] != VERSION_KEY:
            return None
        first = text.readline()
        table = np.empty((len(header), 0))
        if first.strip():
            table = np.loadtxt(chain([first], text), delimiter=",", comments=None, ndmin=2).T
        text.seek(0)
        next(csv.reader(text))
        provenance = from_decimals(text)
    except (ValueError, csv.Error):
        return None
    finally:
        text.detach()
    if len(table) != len(header):
        return None
    check_version(table[-1].max(initial=FORMAT_VERSION))
    titles = [_TEXT_MARK.sub("", title) for title in header[1:-1]]
    parts = [m.groups() if (m := _NAME_AND_UNIT.fullmatch(t)) else (t, "") for t in titles]
    names, units = [name for name, _ in parts], [unit for _, unit in parts]
    return Columns(table[0], names, units, table[1:-1], provenance)


def _arrays(columns: Columns, text_type: Any) -> dict[str, Any]:
    names, units = (np.array(texts, dtype=text_type) for texts in (columns.names, columns.units))
    arrays = {"t": columns.t, "names": names, "units": units, "values": columns.values}
    return {VERSION_KEY: FORMAT_VERSION, **arrays, **as_entry(columns.provenance)}


def from_arrays(arrays: Mapping[str, Any], text_of: Callable[[Any], str]) -> Columns:
    check_version(arrays[VERSION_KEY].item())
    t = arrays["t"].ravel()
    names, units = ([text_of(text) for text in arrays[key].ravel()] for key in ("names", "units"))
    return Columns(t, names, units, arrays["values"].reshape(len(names), len(t)))


def _write_npz(file: BinaryIO, columns: Columns) -> None:
    np.savez(file, **_arrays(columns, str))


def _write_mat(file: Any, columns: Columns) -> None:
    from scipy.io import savemat

    if columns.values.nbytes >= 2**31:
        raise DataError("A .mat file holds at most 2 GB. Save as .npz, or name fewer series.")
    savemat(file, _arrays(columns, object))


_WRITERS = {".csv": _write_csv, ".npz": _write_npz, ".mat": _write_mat}


def _writer_of(path: Path) -> Callable[[BinaryIO, Columns], None]:
    if path.suffix.lower() not in _WRITERS:
        pages = "A single run can also be saved as an .html report."
        raise DataError(f"{path}: the name must end in one of {', '.join(_WRITERS)}. {pages}")
    return _WRITERS[path.suffix.lower()]
