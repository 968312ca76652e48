"""MATLAB and NumPy files: variables of any shape. Pickles are never loaded."""

from __future__ import annotations

import math
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from acausal.data.files.columns import ArrayColumn, Column, Contents, TextColumn
from acausal.data.files.options import Options
from acausal.data.files.problems import parsing
from acausal.data.files.titles import split_title
from acausal.errors import DataError

_MAT_HEADER = 128
_COMPRESSED = 15
_PIECE = 2**14
_SECOND = np.timedelta64(1, "s")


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
    from scipy.io import loadmat, matlab, whosmat

    with parsing("MAT"):
        version = matlab.matfile_version(file)[0]
        if version == 2:
            raise DataError("it is a MAT file of version 7.3; save it with save(..., '-v7')")
        if version == 1 and _is_compressed(file, options):
            options.check_count(sum(math.prod(shape) for _, shape, _ in whosmat(file)))
        return {name: value for name, value in loadmat(file).items() if name[:2] != "__"}


def _is_compressed(file: BinaryIO, options: Options) -> bool:
    """Checks the size by unpacking in small pieces, since the stated size may be false."""
    file.seek(_MAT_HEADER - 2)
    order = "<" if file.read(2) == b"IM" else ">"
    size = 0
    while len(tag := file.read(8)) == 8:
        kind, length = struct.unpack(order + "II", tag)
        if kind != _COMPRESSED:
            file.seek(length, os.SEEK_CUR)
            continue
        options.check_size(size + _stated_size(file, order))
        unpacker = zlib.decompressobj()
        while length and (packed := file.read(min(length, _PIECE))):
            length -= len(packed)
            size += len(unpacker.decompress(packed))
            options.check_size(size)
    file.seek(0)
    return size > 0


def _stated_size(file: BinaryIO, order: str) -> int:
    start = file.tell()
    tag = zlib.decompressobj().decompress(file.read(_PIECE), 8)
    file.seek(start)
    return int(struct.unpack(order + "II", tag)[1])


def variables(arrays: Mapping[str, Any], options: Options) -> Contents:
    columns: list[Column] = []
    count = 0
    for title, array in (leaf for name in arrays for leaf in _leaves(name, arrays[name])):
        count += math.prod(array.shape)
        options.check_count(count)
        name, unit = split_title(title)
        array = np.squeeze(array.toarray() if hasattr(array, "toarray") else array)
        if array.dtype.kind in "mM":
            seconds = (array - array.flat[0] if array.dtype.kind == "M" else array) / _SECOND
            columns.append(ArrayColumn(name=name, title=title, unit="s", values=seconds))
        elif array.dtype.kind in "biufc":
            columns.append(ArrayColumn(name=name, title=title, unit=unit, values=array))
        elif array.dtype.kind in "SU":
            cells = "\n".join(text.replace("\n", " ") for text in array.astype(str).flat)
            columns.append(TextColumn(name=name, title=title, cells=cells, options=options))
    if not columns:
        raise DataError("it holds no arrays; MATLAB's table and timeseries objects are not read")
    return Contents(columns, are_variables=True)


def _leaves(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """The fields of a struct become `s.x`, and the entries of a cell array `c[0]`."""
    if not hasattr(array, "dtype") or 0 in array.shape or type(array).__name__ == "MatlabOpaque":
        return
    if array.dtype.names:
        for field in array.dtype.names:
            if array.dtype[field].kind != "O" or array.size == 1:
                yield from _leaves(f"{name}.{field}", array[field])
            else:
                for place, entry in enumerate(array[field].flat):
                    yield from _leaves(f"{name}[{place}].{field}", entry)
    elif array.dtype.kind == "O":
        for place, entry in enumerate(array.flat):
            yield from _leaves(name if array.size == 1 else f"{name}[{place}]", entry)
    else:
        yield name, array
