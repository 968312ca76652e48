"""Choosing a file's reader. Its first bytes count for more than its suffix."""

from __future__ import annotations

import hashlib
import os
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from acausal.data import formats, provenance
from acausal.data.files import archives
from acausal.data.files.columns import ArrayColumn, Column, Contents, columns_of
from acausal.data.files.delimited import decode, read_delimited
from acausal.data.files.modelica import is_modelica, read_modelica
from acausal.data.files.options import Key, Options
from acausal.data.files.problems import parsing
from acausal.data.files.workbook import read_workbook
from acausal.errors import DataError

_OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"


def open_file(path: str | os.PathLike[str], options: Options, wanted: Sequence[Key]) -> Contents:
    """`wanted` are the columns that the caller has named."""
    if Path(path).exists() and not Path(path).is_file():
        raise DataError("it is not a file")
    with open(path, "rb") as file:
        contents = _contents(file, Path(path), options, wanted)
        sha256 = contents.sha256 or _sha256(file)
    chosen = _chosen_table(contents, options, wanted)
    chosen.sha256, chosen.provenance = sha256, contents.provenance
    return chosen


def _sha256(file: Any) -> str:
    """Through the handle that was read, since the name may stand for another file by now."""
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def _chosen_table(contents: Contents, options: Options, wanted: Sequence[Key]) -> Contents:
    if options.table is not None:
        if not contents.are_variables:
            raise DataError("table= is for MAT, NumPy and Modelica files; a workbook takes sheet=")
        return columns_of(contents.find(options.table))
    if contents.are_variables and any(not isinstance(key, str) for key in wanted):
        return columns_of(only_matrix(contents))
    return contents


def only_matrix(contents: Contents) -> Column:
    matrices = [column for column in contents.columns if len(column.shape) == 2]
    if not matrices:
        raise DataError(f"it holds no matrix; name its variables: {contents.choices()}")
    if len(matrices) > 1:
        raise DataError(f"it holds the tables {contents.choices(matrices)}; choose one with table=")
    return matrices[0]


def _contents(file: BinaryIO, path: Path, options: Options, wanted: Sequence[Key]) -> Contents:
    start, size = file.read(256), os.fstat(file.fileno()).st_size
    file.seek(0)
    formats.refuse_page(start)
    if start.startswith(b"time [s]"):
        metadata = formats.find_metadata(file, path)
        with parsing("result"):
            if saved := formats.read_csv(file, metadata):
                return _of_result(saved)
    file.seek(0)
    # A saved result is never compressed, and opens whatever its size.
    if formats.VERSION_KEY.encode() not in start or not start.startswith((b"PK", b"MATLAB")):
        options.check_size(size, "is")
    if start.startswith(b"PK\x03\x04"):
        return _of_zip(file, size, options, wanted)
    if start.startswith(b"\x93NUMPY"):
        return archives.variables(archives.load_numpy(file), options)
    if (start.startswith(b"MATLAB") and start[126:128] in (b"IM", b"MI")) or (
        path.suffix.lower() == ".mat" and b"\0" in start[:4]
    ):
        return _of_arrays(archives.load_mat(file, options), "".join, options)
    if start.startswith(_OLD_OR_LOCKED_WORKBOOK):
        raise DataError("it is an old .xls workbook or has a password; save it as a plain .xlsx")
    written = file.read()  # only once, since a log may still be growing
    sha256, text = hashlib.sha256(written).hexdigest(), decode(written, options.encoding)
    del written
    contents = _of_text(text, options)
    contents.sha256 = sha256
    return contents


def _of_text(text: str, options: Options) -> Contents:
    if sum(letter < "\t" or "\x0e" <= letter < "\x1a" for letter in text[:1_000]) > 3:
        raise DataError("it is neither text nor an xlsx, MAT or NumPy file")
    if is_modelica(text):
        return read_modelica(text)
    contents = read_delimited(text, options)
    if version := contents.named(formats.VERSION_KEY):  # a result that was edited and saved again
        formats.check_version(version.numbers()[0].max())
        return Contents([column for column in contents.columns if column is not version])
    return contents


def _of_zip(file: BinaryIO, size: int, options: Options, wanted: Sequence[Key]) -> Contents:
    with parsing("xlsx or npz"), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    # zipfile unpacks no more than a member's stated size.
    if (unpacked := sum(member.file_size for member in members)) > size:
        options.check_size(unpacked)
    file.seek(0)
    if all(member.filename.endswith(".npy") for member in members):
        return _of_arrays(archives.load_numpy(file), str, options)
    return read_workbook(file, options, wanted)


def _of_arrays(arrays: dict[str, Any], text_of: Callable[[Any], str], options: Options) -> Contents:
    recorded = arrays.pop(provenance.KEY, ())
    if formats.VERSION_KEY not in arrays:
        contents = archives.variables(arrays, options)
    else:
        with parsing("result"):
            contents = _of_result(formats.from_arrays(arrays, text_of))
    contents.provenance = provenance.from_text("".join(map(str, np.ravel(recorded))))
    return contents


def _of_result(saved: formats.Columns) -> Contents:
    time_name = "time [s]" if "time" in saved.names else "time"
    time = ArrayColumn(name=time_name, unit="s", values=saved.t, is_si=True)
    series = [
        ArrayColumn(name=name, unit=unit, values=values, is_si=True)
        for name, unit, values in zip(saved.names, saved.units, saved.values, strict=True)
    ]
    contents = Contents([time, *series])
    contents.time, contents.provenance = time, saved.provenance
    contents.events = saved.events
    return contents
