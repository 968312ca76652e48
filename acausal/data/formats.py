"""The result file formats. `docs/results.md` describes them."""

from __future__ import annotations

import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from acausal.arrays import Floats
from acausal.errors import DataError

FORMAT_VERSION = 1
_VERSION_KEY = "acausal_format"
_NAME_AND_UNIT = re.compile(r"(.*) \[([^\[\]]*)\]", re.DOTALL)


class Columns(NamedTuple):
    t: Floats
    names: list[str]
    units: list[str]
    values: Floats
    """A line for each name."""


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a hopeless path before any work is spent on its contents."""
    file = Path(path)
    _format_of(file)
    if not file.parent.is_dir():
        raise DataError(f"Cannot write {file}: there is no folder {file.parent}.")


def write(path: str | os.PathLike[str], columns: Columns) -> None:
    write_whole(path, lambda file: _format_of(Path(path)).write(file, columns))


def write_whole(path: str | os.PathLike[str], fill: Callable[[BinaryIO], object]) -> None:
    """Replace a file only once its new contents are complete."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        try:
            with open(draft, "xb") as file:
                fill(file)
            if target.is_file():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


def read(path: str | os.PathLike[str]) -> Columns:
    reader = _format_of(Path(path)).read
    try:
        with open(path, "rb") as file:
            return reader(file)
    except DataError as error:
        raise DataError(f"Cannot read {path}: {error}.") from None
    except Exception as error:  # the parsers raise many kinds for a damaged file
        cause = getattr(error, "strerror", None) or f"it is damaged or no result file ({error})"
        raise DataError(f"Cannot read {path}: {cause}.") from error


def _check_version(version: float) -> None:
    if version != FORMAT_VERSION:
        raise DataError(
            f"it has format {version:g}, and this version of acausal reads format "
            f"{FORMAT_VERSION}; upgrade acausal"
        )


def _write_csv(file: BinaryIO, columns: Columns) -> None:
    # The version is a column, not a comment, so that any program reads the file as it is.
    titles = map(_title, columns.names, columns.units)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(["time [s]", *titles, _VERSION_KEY])
    file.write(header.getvalue().encode())
    for time, values in zip(columns.t.tolist(), columns.values.T, strict=True):
        file.write((",".join(map(repr, [time, *values.tolist(), FORMAT_VERSION])) + "\n").encode())


def _title(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit or _NAME_AND_UNIT.fullmatch(name) else name


def _read_csv(file: BinaryIO) -> Columns:
    lines = csv.reader(io.StringIO(file.read().decode("utf-8-sig"), newline=""))
    header = next(lines, [])
    if header[:1] != ["time [s]"]:
        raise DataError("it is no result file, whose first column is 'time [s]'")
    rows = []
    for cells in filter(None, lines):
        if len(cells) != len(header):
            raise DataError(f"line {lines.line_num} has {len(cells)} values, not {len(header)}")
        try:
            rows.append(np.array(cells, dtype=float))
        except ValueError as error:
            raise DataError(f"line {lines.line_num}: {error}") from None
    table = np.array(rows).reshape(-1, len(header)).T
    if header[-1] == _VERSION_KEY:
        _check_version(table[-1].max(initial=FORMAT_VERSION))
        header, table = header[:-1], table[:-1]
    parts = [m.groups() if (m := _NAME_AND_UNIT.fullmatch(t)) else (t, "") for t in header[1:]]
    return Columns(table[0], [name for name, _ in parts], [unit for _, unit in parts], table[1:])


def _arrays(columns: Columns, text_type: Any) -> dict[str, Any]:
    names, units = (np.array(texts, dtype=text_type) for texts in (columns.names, columns.units))
    arrays = {"t": columns.t, "names": names, "units": units, "values": columns.values}
    return {_VERSION_KEY: FORMAT_VERSION, **arrays}


def _from_arrays(arrays: Mapping[str, Any], text_of: Callable[[Any], str]) -> Columns:
    if _VERSION_KEY not in arrays:
        raise DataError(f"it is no result file, which holds {_VERSION_KEY!r}")
    _check_version(arrays[_VERSION_KEY].item())
    t = arrays["t"].ravel()
    names, units = ([text_of(text) for text in arrays[key].ravel()] for key in ("names", "units"))
    return Columns(t, names, units, arrays["values"].reshape(len(names), len(t)))


def _write_npz(file: BinaryIO, columns: Columns) -> None:
    np.savez(file, **_arrays(columns, str))


def _read_npz(file: BinaryIO) -> Columns:
    return _from_arrays(np.load(file, allow_pickle=False), str)


def _write_mat(file: Any, columns: Columns) -> None:
    from scipy.io import savemat

    if columns.values.nbytes >= 2**31:
        raise DataError("A .mat file holds at most 2 GB. Save as .npz, or name fewer series.")
    savemat(file, _arrays(columns, object))


def _read_mat(file: Any) -> Columns:
    from scipy.io import loadmat

    return _from_arrays(loadmat(file), "".join)


class _Format(NamedTuple):
    write: Callable[[BinaryIO, Columns], None]
    read: Callable[[BinaryIO], Columns]


_FORMATS = {
    ".csv": _Format(_write_csv, _read_csv),
    ".npz": _Format(_write_npz, _read_npz),
    ".mat": _Format(_write_mat, _read_mat),
}


def _format_of(path: Path) -> _Format:
    if path.suffix.lower() not in _FORMATS:
        raise DataError(f"{path}: the name must end in one of {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]
