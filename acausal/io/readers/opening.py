"""Chooses the reader for a file. The first bytes of the file count for more than its suffix."""

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acausal.core.errors import DataError
from acausal.io import result_files as formats
from acausal.io.readers import archives
from acausal.io.readers.columns import Column, Contents, Key, ReadOptions, guard_parser
from acausal.io.readers.delimited import read_delimited
from acausal.io.readers.workbook import read_workbook

# Loggers pad lines and files with zero bytes. UTF-16 has none after three bytes of ASCII, and
# keeps its alignment if they go in fours.
_PADDING = re.compile(rb"\0(?:(?<=[\t-~]{3}\0)\0*|\0{3}(?:\0{4})*+)")
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_NOT_TEXT = "it is neither text nor a workbook, a MAT file or a NumPy file"


def open_file(
    path: str | os.PathLike[str], options: ReadOptions, wanted: Sequence[Key]
) -> Contents:
    """Read a file of any format. `wanted` are the columns that the caller has named."""
    if Path(path).exists() and not Path(path).is_file():
        raise DataError("it is not a file")
    with open(path, "rb") as file:
        contents = _read_contents(file, Path(path), options, wanted)
        file.seek(0)
        contents.sha256 = contents.sha256 or hashlib.file_digest(file, "sha256").hexdigest()
    if options.table is not None and not contents.are_variables:
        raise DataError("table= is for MAT, NumPy and Modelica files; a workbook takes sheet=")
    has_positions = contents.are_variables and not all(isinstance(key, str) for key in wanted)
    return contents.open_matrix(options.table) if options.table or has_positions else contents


def _read_contents(file: Any, path: Path, options: ReadOptions, wanted: Sequence[Key]) -> Contents:
    start, size = file.read(256), os.fstat(file.fileno()).st_size
    is_ours = formats.VERSION_KEY.encode() in start
    if is_ours and start.lower().startswith(b"<!doctype html"):
        raise DataError(
            "it is a report, for a browser. To read a result again, save it as .csv, .npz or .mat"
        )
    if start.startswith(b"time [s]"):
        metadata = formats.find_metadata(file, path)
        with guard_parser("result"):
            if saved := formats.read_csv(file, metadata):
                return _wrap_result(saved)
    # A saved result is never compressed, and opens whatever its size.
    if not (is_ours and start.startswith((b"PK", b"MATLAB"))):
        options.check_size(size, "is")
    members = []
    if start.startswith(b"PK\x03\x04"):
        with guard_parser("workbook or npz"):
            members = zipfile.ZipFile(file).infolist()
        if (unpacked := sum(member.file_size for member in members)) > size:
            options.check_size(unpacked)  # zipfile unpacks no more than a member's stated size
    file.seek(0)
    if start.startswith(b"\xd0\xcf\x11\xe0") or any(m.filename[-4:] != ".npy" for m in members):
        return read_workbook(file, options, wanted)
    if members or start.startswith(b"\x93NUMPY"):
        return _wrap_arrays(archives.load_numpy(file), options)
    is_version_4 = b"\0" in start[:4] and (path.suffix.lower() == ".mat" or b"Aclass" in start)
    if is_version_4 or (start.startswith(b"MATLAB") and start[126:128] in (b"IM", b"MI")):
        return _wrap_arrays(archives.load_mat(file, options), options)
    written = file.read()  # only once, since a log may still be growing
    contents = _read_text(_decode(written, options.encoding), options)
    contents.sha256 = hashlib.sha256(written).hexdigest()
    return contents


def _decode(written: bytes, encoding: str | None) -> str:
    from chardet import detect

    with guard_parser("text"):
        if encoding:
            return written.decode(encoding)
        unpadded = _PADDING.sub(b"", written).rstrip(b"\x1a")  # DOS ends a file with Ctrl-Z
        found = detect(unpadded, max_bytes=len(written) + 1, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise DataError(f"{_NOT_TEXT}. If it is text, give encoding=")
        return written.decode(found["encoding"], "replace")


def _read_text(text: str, options: ReadOptions) -> Contents:
    text = io.IncrementalNewlineDecoder(None, True).decode(text, True).strip("\ufeff\x1a")
    if "\0" in text:  # loggers pad lines with them
        text = re.sub(r"(?m)^\0+|(?<!\0)\0+$", "", text)
    if len(re.findall("[\0-\b\x0e-\x19]", text[:1_000])) > 3:
        raise DataError(_NOT_TEXT)
    with guard_parser("text"):
        contents = archives.read_tables(text) or read_delimited(text, options)
    if version := contents.by_name.get(formats.VERSION_KEY):  # an edited result of format 1
        formats.check_version(version.numbers()[0].max())
        return Contents([column for column in contents.columns if column is not version])
    return contents


def _wrap_arrays(arrays: dict[str, Any], options: ReadOptions) -> Contents:
    recorded = arrays.pop(formats.PROVENANCE_KEY, None)
    with guard_parser("result"):
        if formats.VERSION_KEY in arrays:
            contents = _wrap_result(formats.read_arrays(arrays))
        else:
            contents = archives.read_result(arrays) or archives.list_variables(arrays, options)
    if recorded is not None:
        contents.provenance = formats.parse_provenance("".join(map(str, recorded.flat)))
    return contents


def _wrap_result(saved: formats.SavedRun) -> Contents:
    time_name = "time [s]" if "time" in saved.names else "time"
    time = Column(time_name, unit="s", values=saved.t, is_si=True)
    series = [
        Column(name, unit=unit, values=values, is_si=True)
        for name, unit, values in zip(saved.names, saved.units, saved.values, strict=True)
    ]
    return Contents([time, *series], time=time, provenance=saved.provenance, events=saved.events)
