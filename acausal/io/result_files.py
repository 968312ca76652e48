"""Writes and reads result files. `docs/limits.md` describes the formats."""

import contextlib
import csv
import hashlib
import io
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, product, takewhile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError, warn
from acausal.core.files import check_folder, open_draft
from acausal.io import saved_events as events
from acausal.io.pages import is_page
from acausal.io.saved_events import SavedEvents

FORMAT_VERSION = 2
PAGE_VERSION = 1
VERSION_KEY = "acausal_format"
_NAME_AND_UNIT = re.compile(r"(.*) \[([^\[\]]*)\]", re.DOTALL)
# An apostrophe keeps a spreadsheet from reading a formula, a number or a date. Depending on its
# language, a spreadsheet also starts a cell after a semicolon or a tab.
_NOT_TEXT = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@'\d.#$(]|[\t\r]|(?i:true|false)$)""")
_TEXT_MARK = re.compile(r"(?:^|(?<=[;\t\r\n]))'")
_MAX_HEADER_BYTES = 2**26
_DATA_SUFFIXES = ".csv", ".npz", ".mat"
_METADATA_SUFFIX = ".acausal.json"

Provenance = dict[str, Any]

PROVENANCE_KEY = "acausal_provenance"
_GAP = "." + "0" * 20
_MAX_PROVENANCE_BYTES = 2**26


class SavedRun(NamedTuple):
    t: Floats
    names: list[str]
    units: list[str]
    values: Floats  # a row for each name
    provenance: Provenance | None = None
    events: SavedEvents | None = None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise a DataError if the path cannot be written, before work is spent on its contents."""
    if not is_page(path):
        _check_suffix(path)
    for file in list_files_written(path):
        check_folder(file)


def check_is_no_input(path: str | os.PathLike[str], inputs: Sequence[str]) -> None:
    """Raise a DataError if saving would replace a file that a table of the run was read from."""
    for file, read in product(list_files_written(path), inputs):
        with contextlib.suppress(OSError):  # one of them does not exist
            if file.samefile(read):
                raise DataError(
                    f"Writing {path} would overwrite {read}, from which a table of this run was "
                    "read. Choose another name."
                )


def list_files_written(path: str | os.PathLike[str]) -> list[Path]:
    """Return the files that saving under this name writes. A CSV file has a metadata file."""
    file = Path(path)
    return [file, _list_metadata_files(file)[-1]] if file.suffix.lower() == ".csv" else [file]


def write(path: str | os.PathLike[str], run: SavedRun) -> None:
    """Write a result in the format that the suffix of the path names."""
    suffix = _check_suffix(path)
    if suffix == ".csv":
        return _write_csv(Path(path), run)
    if suffix == ".mat" and run.values.nbytes >= 2**31:
        raise DataError("A .mat file holds at most 2 GB. Save as .npz, or name fewer series.")
    arrays: dict[str, Any] = {VERSION_KEY: FORMAT_VERSION, "t": run.t}
    arrays |= {"names": run.names, "units": run.units, "values": run.values}
    arrays |= pack_provenance(run.provenance)
    if run.events:
        arrays |= events.write_arrays(run.events)
    return write_archive(path, arrays)


def write_archive(path: str | os.PathLike[str], entries: dict[str, Any], **for_mat: Any) -> None:
    """Write numbers, arrays and lists of texts as `.npz`, or else as `.mat` with these options."""
    is_npz = Path(path).suffix.lower() == ".npz"
    arrays: dict[str, Any] = {
        name: np.array(entry, str if is_npz else object) if isinstance(entry, list) else entry
        for name, entry in entries.items()
    }
    with open_draft(path) as file:
        if is_npz:
            np.savez(file, **arrays)
        else:
            from scipy.io import savemat

            savemat(cast(Any, file), arrays, **for_mat)


def check_version(version: float) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise DataError(
            f"it has format {version:g}, and this version of acausal reads formats up to "
            f"{FORMAT_VERSION}; upgrade acausal"
        )


def _list_metadata_files(path: Path) -> list[Path]:
    """Return the metadata file beside the path, and for a link also that beside its target."""
    names = [path, Path(os.path.realpath(path))] if os.path.islink(path) else [path]
    return [each.with_name(each.name + _METADATA_SUFFIX) for each in names]


def _write_csv(path: Path, run: SavedRun) -> None:
    """Write the table and its metadata. Both drafts are complete before either file changes."""
    digest = hashlib.sha256()
    with open_draft(list_files_written(path)[1]) as metadata_file, open_draft(path) as file:
        for line in _format_csv_lines(run):
            file.write(line)
            digest.update(line.replace(b"\r", b""))
        metadata = {
            VERSION_KEY: FORMAT_VERSION,
            "sha256": digest.hexdigest(),
            "provenance": run.provenance,
            "events": run.events and events.write_json(run.events),
        }
        if os.path.isfile(path) and os.name != "nt":  # a private table has private metadata
            shutil.copymode(path, metadata_file.name)
        metadata_file.write(json.dumps(metadata).encode() + b"\n")
        metadata_file.flush()


def _format_csv_lines(run: SavedRun) -> Iterator[bytes]:
    header = io.StringIO()
    csv.writer(header).writerow(["time [s]", *map(_format_title, run.names, run.units)])
    yield header.getvalue().removesuffix("\r\n").encode() + b"\n"
    for time, values in zip(run.t.tolist(), run.values.T, strict=True):
        yield ",".join(map(repr, [time, *values.tolist()])).encode() + b"\n"


def _format_title(name: str, unit: str) -> str:
    title = f"{name} [{unit}]" if unit or _NAME_AND_UNIT.fullmatch(name) else name
    return _NOT_TEXT.sub("'", title)


def read_csv(file: BinaryIO, metadata: Mapping[str, Any] | None) -> SavedRun | None:
    """Read a saved result. Return None for any other CSV file, which the general reader takes."""
    if not metadata:
        return _read_csv_of_format_1(file)
    run, stored = _make_run(*_read_table(file)), metadata["events"]
    saved = stored and events.read_json(stored, *run.values.shape)
    return run._replace(provenance=metadata["provenance"], events=saved)


def find_metadata(file: BinaryIO, path: Path) -> dict[str, Any] | None:
    """Return the metadata of a CSV file, if they exist and were written for exactly these bytes."""
    candidates = list(filter(os.path.isfile, _list_metadata_files(path)))
    if not candidates:
        return None
    file.seek(0)
    digest = hashlib.sha256()
    while piece := file.read(2**20):
        digest.update(piece.replace(b"\r", b""))  # Git and editors may change the line ends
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


def _read_csv_of_format_1(file: BinaryIO) -> SavedRun | None:
    """Read a result of format 1, whose last column is the version. Return None for other files."""
    file.seek(0)
    if VERSION_KEY.encode() not in file.read(_MAX_HEADER_BYTES):
        return None
    try:
        header, table = _read_table(file)
    except (ValueError, csv.Error):
        return None
    if header[-1] != VERSION_KEY or len(table) != len(header):
        return None
    check_version(table[-1].max(initial=1))
    return _make_run(header[:-1], table[:-1])._replace(provenance=_read_provenance_digits(file))


def _read_table(file: BinaryIO) -> tuple[list[str], Floats]:
    """Return the titles, and a row of numbers for each column."""
    file.seek(0)
    lines = map(bytes.decode, file)
    header, first = next(csv.reader(lines)), next(lines, "")
    if not first.strip():
        return header, np.empty((len(header), 0))
    return header, np.loadtxt(chain([first], lines), delimiter=",", comments=None, ndmin=2).T


def _make_run(header: list[str], table: Floats) -> SavedRun:
    titles = [_TEXT_MARK.sub("", title) for title in header[1:]]
    parts = [m.groups() if (m := _NAME_AND_UNIT.fullmatch(t)) else (t, "") for t in titles]
    return SavedRun(table[0], [name for name, _ in parts], [unit for _, unit in parts], table[1:])


def read_arrays(arrays: Mapping[str, Any]) -> SavedRun:
    """Read a result from the arrays of a `.npz` or `.mat` file, without its provenance."""
    check_version(arrays[VERSION_KEY].item())
    t = arrays["t"].ravel()
    # A MAT file holds each text as an array of one string, or of none.
    names, units = (["".join(text) for text in arrays[key].ravel()] for key in ("names", "units"))
    saved = events.read_arrays(arrays, len(names)) if events.EVENTS_KEY in arrays else None
    return SavedRun(t, names, units, arrays["values"].reshape(len(names), len(t)), events=saved)


def check_format(path: str | os.PathLike[str], format: object) -> None:
    if format not in (None, "modelica"):
        raise DataError(
            f"format= can only be 'modelica', not {format!r}. Otherwise the suffix decides."
        )
    if format and Path(path).suffix.lower() != ".mat":
        raise DataError(f"{path}: with format='modelica' the name must end in .mat.")


def write_trajectories(path: str | os.PathLike[str], run: SavedRun) -> None:
    """Write the result format of Dymola and OpenModelica: six matrices of MAT version 4."""
    from scipy.io import savemat

    t = run.t
    if not len(t) or run.values.nbytes + t.nbytes >= 2**31:
        raise DataError("A Modelica result needs at least one time, and holds at most 2 GB.")
    names = ["Time" if "time" in run.names else "time", *run.names]
    units = [u.replace("*", ".").replace("^", "").replace("ohm", "Ohm") for u in run.units]
    descriptions = [f"[{unit}]" if unit else "" for unit in units]
    # For each name: its matrix, its row there from 1, and how to interpolate and extrapolate it.
    places = [(2 if row else 0, row + 1, 0, -1) for row in range(len(names))]
    matrices = {
        "Aclass": _make_text_matrix(["Atrajectory", "1.1", "", "binTrans"], is_transposed=False),
        "name": _make_text_matrix(names),
        "description": _make_text_matrix(["Time in [s]", *descriptions]),
        "dataInfo": np.array(places, np.int32).T,
        "data_1": t[None, [0, -1]],
        "data_2": np.vstack([t, run.values]),
    }
    with open_draft(path) as file:
        savemat(cast(Any, file), matrices, format="4")


def _make_text_matrix(texts: list[str], is_transposed: bool = True) -> Any:
    """Return texts as padded rows of UTF-8 bytes, disguised as Latin-1 for SciPy to write."""
    encoded = [text.encode().decode("latin-1") for text in texts]
    width = max(map(len, encoded))
    padded = [text.ljust(width) for text in encoded]
    return np.array(list(map("".join, zip(*padded, strict=True))) if is_transposed else padded)


def _check_suffix(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in _DATA_SUFFIXES:
        raise DataError(
            f"{path}: the name must end in one of {', '.join(_DATA_SUFFIXES)}. A single run can "
            "also be saved as an .html report."
        )
    return suffix


def pack_provenance(provenance: Provenance | None) -> dict[str, str]:
    """Return the provenance as an entry for the arrays of a `.npz` or `.mat` file."""
    return {} if provenance is None else {PROVENANCE_KEY: json.dumps(provenance)}


def parse_provenance(text: str | bytes) -> Provenance | None:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _read_provenance_digits(file: BinaryIO) -> Provenance | None:
    """Read the provenance from a CSV file of format 1. Return None if its rows were edited.

    In the first rows the version is followed by twenty zeros, and then by a piece of the
    compressed JSON with three digits for each byte.
    """
    file.seek(0)
    next(csv.reader(lines := map(bytes.decode, file)))
    tails = (line.rstrip().rpartition(",")[2].partition(_GAP)[2] for line in lines)
    digits, unpacker = "".join(takewhile(bool, tails)), zlib.decompressobj()
    try:
        packed = bytes(int(digits[first : first + 3]) for first in range(0, len(digits), 3))
        text = unpacker.decompress(packed, _MAX_PROVENANCE_BYTES)
    except (ValueError, zlib.error):
        return None
    return parse_provenance(text) if unpacker.eof else None
