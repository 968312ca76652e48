"""MATLAB and NumPy files: variables of any shape. Pickles are never loaded."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from acausal.core.errors import DataError
from acausal.io.readers.columns import Column, Contents, TextColumn
from acausal.io.readers.options import Options
from acausal.io.readers.problems import parsing
from acausal.io.readers.titles import split_title


def load_numpy(file: BinaryIO) -> dict[str, Any]:
    with parsing("NumPy"):
        try:
            loaded = np.load(file, allow_pickle=False)
            return {"array": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except ValueError as error:
            if "pickle" not in str(error):
                raise
    raise DataError("it holds Python objects, and loading them could run code; save plain arrays")


def load_mat(file: Any, options: Options) -> dict[str, Any]:
    from scipy.io import loadmat, matlab

    with parsing("MAT"):
        if (version := matlab.matfile_version(file)[0]) == 2:
            return _load_hdf5(file, options)
        if version == 1:
            _check_unpacked_size(file, options)
        return {name: value for name, value in loadmat(file).items() if name[:2] != "__"}


def _check_unpacked_size(file: BinaryIO, options: Options) -> None:
    """Unpack the compressed variables in small pieces, since their stated sizes may be false."""
    file.seek(126)
    order, size = "<u4" if file.read(2) == b"IM" else ">u4", 0
    while len(tag := file.read(8)) == 8:
        kind, length = np.frombuffer(tag, order).tolist()
        unpacker = zlib.decompressobj()
        while kind == 15 and (packed := file.read(min(length, 2**14))):
            length, size = length - len(packed), size + len(unpacker.decompress(packed))
            options.check_size(size)
        file.seek(length, 1)


def _load_hdf5(file: BinaryIO, options: Options) -> dict[str, Any]:
    """Read version 7.3, which stores arrays transposed, and structs as groups."""
    try:
        import h5py
    except ImportError:
        raise DataError(
            "a MAT file of version 7.3 needs the extra [hdf5]: pip install h5py"
        ) from None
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


def list_variables(arrays: dict[str, Any], options: Options) -> Contents:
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
    """The fields of a struct become `s.x`, and the entries of a cell array `c[0]`."""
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
