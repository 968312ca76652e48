"""The result file formats. `docs/limits.md` describes them."""

from __future__ import annotations

import contextlib
import csv
import hashlib
import io
import itertools
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError, warn
from acausal.core.files import check_folder, open_draft
from acausal.io import events as event_storage
from acausal.io.events import SavedEvents
from acausal.io.pages import is_page

FORMAT_VERSION = 2
PAGE_VERSION = 1
VERSION_KEY = "acausal_format"
_NAME_AND_UNIT = re.compile(r"(.*) \[([^\[\]]*)\]", re.DOTALL)
# An apostrophe keeps a spreadsheet from reading a formula, a number or a date. Depending on its
# language, a spreadsheet also starts a cell after a semicolon or a tab.
_NOT_TEXT = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@'\d.#$(]|[\t\r]|(?i:true|false)$)""")
_TEXT_MARK = re.compile(r"(?:^|(?<=[;\t\r\n]))'")
_LONGEST_HEADER = 2**26
_DATA_SUFFIXES = ".csv", ".npz", ".mat"
_METADATA_SUFFIX = ".acausal.json"

Provenance = dict[str, Any]

PROVENANCE_KEY = "acausal_provenance"
_GAP = "." + "0" * 20
_MOST_BYTES = 2**26


class Columns(NamedTuple):
    t: Floats
    names: list[str]
    units: list[str]
    values: Floats
    """A line for each name."""
    provenance: Provenance | None = None
    events: SavedEvents | None = None


def refuse_page(start: bytes) -> None:
    """By the first bytes of a file that is to be read."""
    if start.lower().startswith(b"<!doctype html") and VERSION_KEY.encode() in start:
        raise DataError(
            "it is a report, for a browser. To read a result again, save it as .csv, .npz or .mat"
        )


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a hopeless path before any work is spent on its contents."""
    if not is_page(path):
        _data_suffix(path)
    for file in files_written(path):
        check_folder(file)


def check_is_no_input(path: str | os.PathLike[str], inputs: Sequence[str]) -> None:
    """Refuse to replace one of the files that a run's tables were read from, under any name."""
    for file, read in product(files_written(path), inputs):
        with contextlib.suppress(OSError):  # one of them does not exist
            if file.samefile(read):
                raise DataError(
                    f"Writing {path} would overwrite {read}, from which a table of this run was "
                    "read. Choose another name."
                )


def files_written(path: str | os.PathLike[str]) -> list[Path]:
    """Return the files that saving under this name writes: a CSV file has its metadata."""
    file = Path(path)
    return [file, _metadata_files(file)[-1]] if file.suffix.lower() == ".csv" else [file]


def write(path: str | os.PathLike[str], columns: Columns) -> None:
    suffix = _data_suffix(path)
    if suffix == ".csv":
        _write_csv(Path(path), columns)
    else:
        with open_draft(path) as file:
            (_write_npz if suffix == ".npz" else _write_mat)(file, columns)


def check_version(version: float) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise DataError(
            f"it has format {version:g}, and this version of acausal reads formats up to "
            f"{FORMAT_VERSION}; upgrade acausal"
        )


def _metadata_files(path: Path) -> list[Path]:
    """Return the name beside this one, and for a link also that beside the file it leads to."""
    names = [path, Path(os.path.realpath(path))] if os.path.islink(path) else [path]
    return [each.with_name(each.name + _METADATA_SUFFIX) for each in names]


def _write_csv(path: Path, columns: Columns) -> None:
    """Write the table and its metadata. Both drafts are complete before either file changes."""
    digest = hashlib.sha256()
    with open_draft(files_written(path)[1]) as metadata_file, open_draft(path) as file:
        for line in _csv_lines(columns):
            file.write(line)
            digest.update(_without_returns(line))
        metadata = {
            VERSION_KEY: FORMAT_VERSION,
            "sha256": digest.hexdigest(),
            "provenance": columns.provenance,
            "events": columns.events and event_storage.write_json(columns.events),
        }
        if os.path.isfile(path) and os.name != "nt":  # a private table has private metadata
            shutil.copymode(path, metadata_file.name)
        metadata_file.write(json.dumps(metadata).encode() + b"\n")
        metadata_file.flush()


def _csv_lines(columns: Columns) -> Iterator[bytes]:
    header = io.StringIO()
    csv.writer(header).writerow(["time [s]", *map(_title, columns.names, columns.units)])
    yield header.getvalue().removesuffix("\r\n").encode() + b"\n"
    for time, values in zip(columns.t.tolist(), columns.values.T, strict=True):
        yield ",".join(map(repr, [time, *values.tolist()])).encode() + b"\n"


def _without_returns(text: bytes) -> bytes:
    """Git and editors change line ends on Windows, and the table is still the same."""
    return text.replace(b"\r", b"")


def _title(name: str, unit: str) -> str:
    title = f"{name} [{unit}]" if unit or _NAME_AND_UNIT.fullmatch(name) else name
    return _NOT_TEXT.sub("'", title)


def read_csv(file: BinaryIO, metadata: Mapping[str, Any] | None) -> Columns | None:
    """Read a saved result. Return None for any other file, which the general reader then takes."""
    if metadata:
        header, table = _read_table(file)
        columns = _csv_columns(header, table)._replace(provenance=metadata["provenance"])
        events = metadata["events"]
        return columns._replace(
            events=events and event_storage.read_json(events, *columns.values.shape)
        )
    return _read_csv_of_format_1(file)


def find_metadata(file: BinaryIO, path: Path) -> dict[str, Any] | None:
    """Return the metadata of a CSV file, if they exist and were written for these very bytes."""
    candidates = list(filter(os.path.isfile, _metadata_files(path)))
    if not candidates:
        return None
    file.seek(0)
    digest = hashlib.sha256()
    while piece := file.read(2**20):
        digest.update(_without_returns(piece))
    for candidate in candidates:
        try:
            metadata: dict[str, Any] = json.loads(candidate.read_bytes())
            check_version(metadata[VERSION_KEY])
            if metadata["sha256"] == digest.hexdigest():
                return metadata
            fault = f"belongs to other data: {path.name} was edited, cut short or replaced"
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            fault = "is damaged or cannot be read"
    warn(f"{candidate} {fault}. The table is read without its events and provenance.")
    return None


def _read_csv_of_format_1(file: BinaryIO) -> Columns | None:
    """Read a result of format version 1, or return None if the file is none.

    Its last column holds the version, and in the digits of that the provenance.
    """
    file.seek(0)
    if VERSION_KEY.encode() not in file.read(_LONGEST_HEADER):
        return None
    try:
        header, table = _read_table(file)
        with _as_text(file) as text:
            next(csv.reader(text))
            provenance = from_decimals(text)
    except (ValueError, csv.Error):
        return None
    if header[-1] != VERSION_KEY or len(table) != len(header):
        return None
    check_version(table[-1].max(initial=1))
    return _csv_columns(header[:-1], table[:-1])._replace(provenance=provenance)


@contextlib.contextmanager
def _as_text(file: BinaryIO) -> Iterator[io.TextIOWrapper]:
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        yield text
    finally:
        text.detach()


def _read_table(file: BinaryIO) -> tuple[list[str], Floats]:
    """Return the titles, and a row of numbers for each column."""
    with _as_text(file) as text:
        header, first = next(csv.reader(text)), text.readline()
        if not first.strip():
            return header, np.empty((len(header), 0))
        return header, np.loadtxt(chain([first], text), delimiter=",", comments=None, ndmin=2).T


def _csv_columns(header: list[str], table: Floats) -> Columns:
    titles = [_TEXT_MARK.sub("", title) for title in header[1:]]
    parts = [m.groups() if (m := _NAME_AND_UNIT.fullmatch(t)) else (t, "") for t in titles]
    return Columns(table[0], [name for name, _ in parts], [unit for _, unit in parts], table[1:])


def _arrays(columns: Columns, text_type: Any) -> dict[str, Any]:
    names, units = (np.array(texts, dtype=text_type) for texts in (columns.names, columns.units))
    arrays = {"t": columns.t, "names": names, "units": units, "values": columns.values}
    events = event_storage.write_arrays(columns.events) if columns.events else {}
    return {VERSION_KEY: FORMAT_VERSION, **arrays, **as_entry(columns.provenance), **events}


def from_arrays(arrays: Mapping[str, Any]) -> Columns:
    check_version(arrays[VERSION_KEY].item())
    t = arrays["t"].ravel()
    # A MAT file holds each text as an array of one string, or of none.
    names, units = (["".join(text) for text in arrays[key].ravel()] for key in ("names", "units"))
    events = (
        event_storage.read_arrays(arrays, len(names))
        if event_storage.EVENTS_KEY in arrays
        else None
    )
    return Columns(t, names, units, arrays["values"].reshape(len(names), len(t)), events=events)


def _write_npz(file: BinaryIO, columns: Columns) -> None:
    np.savez(file, **_arrays(columns, str))


def _write_mat(file: Any, columns: Columns) -> None:
    from scipy.io import savemat

    if columns.values.nbytes >= 2**31:
        raise DataError("A .mat file holds at most 2 GB. Save as .npz, or name fewer series.")
    savemat(file, _arrays(columns, object))


def check_format(path: str | os.PathLike[str], format: object) -> None:
    if format not in (None, "modelica"):
        raise DataError(
            f"format= can only be 'modelica', not {format!r}. Otherwise the suffix decides."
        )
    if format and Path(path).suffix.lower() != ".mat":
        raise DataError(f"{path}: with format='modelica' the name must end in .mat.")


def write_trajectories(path: str | os.PathLike[str], columns: Columns) -> None:
    """Write the result format of Dymola and OpenModelica: six matrices of MAT version 4."""
    from scipy.io import savemat

    t = columns.t
    if not len(t) or columns.values.nbytes + t.nbytes >= 2**31:
        raise DataError("A Modelica result needs at least one time, and holds at most 2 GB.")
    names = ["Time" if "time" in columns.names else "time", *columns.names]
    descriptions = [f"[{_spell_for_modelica(unit)}]" if unit else "" for unit in columns.units]
    # For each name: its matrix, its row there from 1, and how to interpolate and extrapolate it.
    places = [(2 if row else 0, row + 1, 0, -1) for row in range(len(names))]
    matrices = {
        "Aclass": _text_matrix(["Atrajectory", "1.1", "", "binTrans"], is_transposed=False),
        "name": _text_matrix(names),
        "description": _text_matrix(["Time in [s]", *descriptions]),
        "dataInfo": np.array(places, np.int32).T,
        "data_1": t[None, [0, -1]],
        "data_2": np.vstack([t, columns.values]),
    }
    with open_draft(path) as file:
        savemat(cast(Any, file), matrices, format="4")


def _spell_for_modelica(unit: str) -> str:
    return unit.replace("*", ".").replace("^", "").replace("ohm", "Ohm")


def _text_matrix(texts: list[str], is_transposed: bool = True) -> Any:
    """Return padded UTF-8 as the rows that SciPy writes byte for byte, which is as Latin-1."""
    encoded = [text.encode().decode("latin-1") for text in texts]
    width = max(map(len, encoded))
    padded = [text.ljust(width) for text in encoded]
    return np.array(list(map("".join, zip(*padded, strict=True))) if is_transposed else padded)


def _data_suffix(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in _DATA_SUFFIXES:
        raise DataError(
            f"{path}: the name must end in one of {', '.join(_DATA_SUFFIXES)}. A single run can "
            "also be saved as an .html report."
        )
    return suffix


def as_entry(provenance: Provenance | None) -> dict[str, str]:
    """For the arrays of a `.npz` or `.mat` file."""
    return {} if provenance is None else {PROVENANCE_KEY: json.dumps(provenance)}


def from_text(text: str | bytes) -> Provenance | None:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def from_decimals(lines: Iterable[str]) -> Provenance | None:
    """Read it from the rows of a CSV file of format 1; None if they have been edited.

    In the first rows the version is followed by twenty zeros, and then by a piece of the
    compressed JSON with three digits for each byte.
    """
    tails = (line.rstrip().rpartition(",")[2].partition(_GAP)[2] for line in lines)
    digits, unpacker = "".join(itertools.takewhile(bool, tails)), zlib.decompressobj()
    try:
        packed = bytes(int(digits[first : first + 3]) for first in range(0, len(digits), 3))
        text = unpacker.decompress(packed, _MOST_BYTES)
    except (ValueError, zlib.error):
        return None
    return from_text(text) if unpacker.eof else None
