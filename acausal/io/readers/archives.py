"""Reads files of named variables: MATLAB, NumPy, and the tables and results of Modelica tools."""

import functools
import math
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from acausal.core.errors import DataError, ModelError, import_optional
from acausal.core.units.quantities import array_to_si
from acausal.io.readers.columns import Column, Contents, ReadOptions, TextColumn, guard_parser
from acausal.io.readers.titles import split_title

_DECLARATION = re.compile(
    r"(?m)^[ \t]*(?:double|float)\s+([^\s(]+)\s*\(\s*(\d+)\s*,\s*(\d+)\s*\).*"
)
_UNIT = re.compile(r"\[([^\[\]|:;]*)[^\[\]]*\]$")  # as in "Temperature [K|degC]"


def load_numpy(file: BinaryIO) -> dict[str, Any]:
    """Return the arrays of a `.npy` or `.npz` file. Pickles are never loaded."""
    with guard_parser("NumPy"):
        try:
            loaded = np.load(file, allow_pickle=False)
            return {"array": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except ValueError as error:
            if "pickle" not in str(error):
                raise
    raise DataError("it holds Python objects, and loading them could run code; save plain arrays")


def load_mat(file: Any, options: ReadOptions) -> dict[str, Any]:
    from scipy.io import loadmat, matlab

    with guard_parser("MAT"):
        if (version := matlab.matfile_version(file)[0]) == 2:
            return _load_hdf5(file, options)
        if version == 1:
            _check_unpacked_size(file, options)
        return {name: value for name, value in loadmat(file).items() if name[:2] != "__"}


def _check_unpacked_size(file: BinaryIO, options: ReadOptions) -> None:
    """Check the limit of size by unpacking in small pieces, since stated sizes may be false."""
    file.seek(126)
    order, size = "<u4" if file.read(2) == b"IM" else ">u4", 0
    while len(tag := file.read(8)) == 8:
        kind, length = np.frombuffer(tag, order).tolist()
        unpacker = zlib.decompressobj()
        while kind == 15 and (packed := file.read(min(length, 2**14))):
            length, size = length - len(packed), size + len(unpacker.decompress(packed))
            options.check_size(size)
        file.seek(length, 1)


def _load_hdf5(file: BinaryIO, options: ReadOptions) -> dict[str, Any]:
    """Read version 7.3, which stores arrays transposed, and structs as groups."""
    h5py = import_optional("h5py", "hdf5", "a MAT file of version 7.3", DataError)
    arrays, size = {}, 0
    with h5py.File(file) as root:
        pending = [(name, root[name]) for name in root if not name.startswith("#")]
        for name, item in pending:
            options.check_size(size := size + 8 * getattr(item, "size", 100))
            if item.attrs.keys() & {"MATLAB_empty", "MATLAB_object_decode", "MATLAB_sparse"}:
                continue
            if isinstance(item, h5py.Group):
                pending += [(f"{name}.{field}", item[field]) for field in item]
            elif h5py.check_ref_dtype(item.dtype):  # a cell array
                pending += [(f"{name}[{k}]", root[ref]) for k, ref in enumerate(item[()].T.flat)]
            elif item.attrs.get("MATLAB_class") == b"char":
                arrays[name] = np.array(["".join(map(chr, row)) for row in item[()].T])
            else:
                arrays[name] = item[()].T
    return arrays


def list_variables(arrays: dict[str, Any], options: ReadOptions) -> Contents:
    columns: list[Column] = []
    count = 0
    for title, array in (leaf for name in arrays for leaf in _find_leaves(name, arrays[name])):
        options.check_size(8 * (count := count + math.prod(array.shape)))
        name, unit = split_title(title)
        array = np.squeeze(array.toarray() if hasattr(array, "toarray") else array)
        if array.dtype.kind in "mM":
            durations = array - array.flat[0] if array.dtype.kind == "M" else array
            columns.append(Column(name, title, "s", values=durations / np.timedelta64(1, "s")))
        elif array.dtype.kind in "biufc":
            columns.append(Column(name, title, unit, values=array))
        elif array.dtype.kind in "SU":
            cells = "\n".join(text.replace("\n", " ") for text in array.astype(str).flat)
            columns.append(TextColumn(name, title, cells=cells, options=options))
    if not columns:
        raise DataError("it holds no arrays; MATLAB's table and timeseries objects are not read")
    return Contents(columns, are_variables=True)


def _find_leaves(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """Yield the plain arrays: a field of a struct as `s.x`, an entry of a cell array as `c[0]`."""
    if not hasattr(array, "dtype") or 0 in array.shape or type(array).__name__ == "MatlabOpaque":
        return
    if array.dtype.names and (array.size == 1 or not array.dtype.hasobject):
        for field in array.dtype.names:
            yield from _find_leaves(f"{name}.{field}", array[field])
    elif array.dtype.hasobject:
        for place, entry in enumerate(array.flat):
            yield from _find_leaves(name if array.size == 1 else f"{name}[{place}]", entry)
    else:
        yield name, array


def read_tables(text: str) -> Contents | None:
    """Read Modelica's `#1` text tables, or return None. Rows may share a line or span several."""
    start, *parts = _DECLARATION.split(text) if text[:100].lstrip()[:2] == "#1" else [text]
    tables, line = [], 1 + start.count("\n")
    for name, rows, width, body in (parts[k : k + 4] for k in range(0, len(parts), 4)):
        words = [re.findall(r"[^\s,;]+", row.partition("#")[0]) for row in body.split("\n")]
        lines = [line + offset for offset, row in enumerate(words) for _ in row]
        if len(lines) != int(rows) * int(width) or not lines:
            declared = f"line {line} declares {name}({rows},{width})"
            raise DataError(f"{declared}, but {len(lines):,} numbers follow")
        cells = "\n".join(word for row in words for word in row)
        numbers = TextColumn(name, cells=cells, lines=lines, options=ReadOptions(decimal="."))
        matrix = numbers.numbers()[0].reshape(int(rows), -1)
        tables.append(Column(name, values=matrix, lines=lines[:: int(width)]))
        line += len(words) - 1
    return Contents(tables, are_variables=True) if tables else None


def read_result(arrays: dict[str, Any]) -> Contents | None:
    """Read a Modelica result, or return None. Aliases share a row, some with the opposite sign."""
    if "Aclass" not in arrays or not arrays["Aclass"][0].startswith("Atrajectory"):
        return None
    is_transposed = "binTrans" in arrays["Aclass"][-1]
    names = _read_strings(arrays.get("name", arrays.get("names")), is_transposed)
    matrices = {key: matrix if is_transposed else matrix.T for key, matrix in arrays.items()}
    if "dataInfo" in arrays:
        places = matrices["dataInfo"][:2].T.astype(int).tolist()
        descriptions = _read_strings(arrays["description"], is_transposed)
    else:  # version 1.0 is one matrix
        places, descriptions = [[0, k + 1] for k in range(len(names))], [""] * len(names)
    main = next(matrices[key] for key in ("data_2", "data_1", "data") if key in matrices)
    columns = [Column(names[0], unit="s", values=main[0], is_si=True)]
    for name, description, (block, row) in list(zip(names, descriptions, places, strict=True))[1:]:
        matrix = matrices[f"data_{block}"] if block else main
        values = -matrix[-row - 1] if row < 0 else matrix[row - 1]
        if matrix is not main and np.ptp(values):
            values = np.interp(main[0], matrix[0], values)
        elif matrix is not main:  # a parameter, which is stored for the first and the last time
            values = np.broadcast_to(values[0], main[0].shape)
        unit, is_si = _read_unit("".join(_UNIT.findall(description)))
        columns.append(Column(name, unit=unit, values=values, is_si=is_si))
    return Contents(columns, time=columns[0], may_jump=True)


def _read_strings(rows: Any, is_transposed: bool) -> list[str]:
    """Decode a text matrix. SciPy takes its bytes for Latin-1, but the tools write UTF-8."""
    letters = rows.view(np.uint32).reshape(len(rows), -1).astype(np.uint8)
    texts = letters.T if is_transposed else letters
    return [text.tobytes().decode(errors="replace").strip("\0 ") for text in texts]


@functools.cache
def _read_unit(unit: str) -> tuple[str, bool]:
    """Return a unit and whether it is SI. An SI unit is certain: C is a coulomb for any name."""
    try:
        values, si_unit = array_to_si([0, 1], unit) if unit else ([0, 1], "")
    except ModelError:
        return unit, False
    return (si_unit, True) if list(values) == [0, 1] else (unit, False)
