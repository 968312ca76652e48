"""Modelica's table files: `#1`, then matrices that are declared as `double name(rows,columns)`."""

from __future__ import annotations

import re

import numpy as np

from acausal.data.files.columns import ArrayColumn, Column, Contents, TextColumn
from acausal.data.files.options import Options
from acausal.errors import DataError

_DECLARATION = re.compile(
    r"^[ \t]*(?:double|float)[ \t]+([^\s(]+)[ \t]*\([ \t]*(\d+)[ \t]*,[ \t]*(\d+)[ \t]*\)", re.M
)
_TO_SPACES = str.maketrans(",;", "  ")


def is_modelica(text: str) -> bool:
    return text[:100].lstrip().startswith("#1") and bool(_DECLARATION.search(text))


def read_modelica(text: str) -> Contents:
    declarations = list(_DECLARATION.finditer(text))
    ends = [declaration.start() for declaration in declarations[1:]] + [len(text)]
    tables, line, counted_to = [], 1, 0
    for declaration, end in zip(declarations, ends, strict=True):
        line += text.count("\n", counted_to, declaration.start())
        counted_to = declaration.start()
        tables.append(_table(declaration, line, text[declaration.end() : end]))
    return Contents(tables, are_variables=True)


def _table(declaration: re.Match[str], first_line: int, body: str) -> Column:
    """Rows may share a line or span several, so only the count of numbers can be checked."""
    name, rows, width = declaration[1], int(declaration[2]), int(declaration[3])
    words = [line.partition("#")[0].translate(_TO_SPACES).split() for line in body.split("\n")]
    lines = np.repeat(first_line + np.arange(len(words)), list(map(len, words))).tolist()
    if len(lines) != rows * width or not lines:
        raise DataError(
            f"line {first_line} declares {name}({rows},{width}), but {len(lines):,} numbers follow"
        )
    cells = "\n".join(word for line in words for word in line)
    numbers = TextColumn(name=name, cells=cells, lines=lines, options=Options(decimal="."))
    values = numbers.numbers()[0].reshape(rows, width)
    return ArrayColumn(name=name, values=values, lines=lines[::width])
