"""The files of Modelica tools: text tables, and the results of Dymola and OpenModelica."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from acausal.core.errors import DataError, ModelError
from acausal.core.units.quantities import array_to_si
from acausal.io.readers.columns import Column, Contents, TextColumn
from acausal.io.readers.options import Options

_DECLARATION = re.compile(
    r"(?m)^[ \t]*(?:double|float)\s+([^\s(]+)\s*\(\s*(\d+)\s*,\s*(\d+)\s*\).*"
)
_UNIT = re.compile(r"\[([^\[\]|:;]*)[^\[\]]*\]$")  # as in "Temperature [K|degC]"


def read_tables(text: str) -> Contents | None:
    """Read `#1` and the matrices that follow it. Rows may share a line or span several."""
    start, *parts = _DECLARATION.split(text) if text[:100].lstrip()[:2] == "#1" else [text]
    tables, line = [], 1 + start.count("\n")
    for name, rows, width, body in (parts[k : k + 4] for k in range(0, len(parts), 4)):
        words = [re.findall(r"[^\s,;]+", row.partition("#")[0]) for row in body.split("\n")]
        lines = [line + offset for offset, row in enumerate(words) for _ in row]
        if len(lines) != int(rows) * int(width) or not lines:
            declared = f"line {line} declares {name}({rows},{width})"
            raise DataError(f"{declared}, but {len(lines):,} numbers follow")
        cells = "\n".join(word for row in words for word in row)
        numbers = TextColumn(name, cells=cells, lines=lines, options=Options(decimal="."))
        matrix = numbers.numbers()[0].reshape(int(rows), -1)
        tables.append(Column(name, values=matrix, lines=lines[:: int(width)]))
        line += len(words) - 1
    return Contents(tables, are_variables=True) if tables else None


def read_result(arrays: dict[str, Any]) -> Contents | None:
    """Read a trajectory file. Aliases share a row of a matrix, some with the opposite sign."""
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
    for name, description, (block, row) in zip(
        names[1:], descriptions[1:], places[1:], strict=True
    ):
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
    """SciPy takes the bytes of a text matrix for Latin-1, but the tools write UTF-8."""
    letters = rows.view(np.uint32).reshape(len(rows), -1).astype(np.uint8)
    texts = letters.T if is_transposed else letters
    return [text.tobytes().decode(errors="replace").strip("\0 ") for text in texts]


@functools.cache
def _read_unit(unit: str) -> tuple[str, bool]:
    """Return a unit, and whether it is SI. Then it is exact: C is a coulomb, whatever the name."""
    try:
        values, si_unit = array_to_si([0, 1], unit) if unit else ([0, 1], "")
    except ModelError:
        return unit, False
    return (si_unit, True) if list(values) == [0, 1] else (unit, False)
