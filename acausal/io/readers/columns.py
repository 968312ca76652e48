"""The types that all readers share: the options, and the named columns that they return."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from acausal.core.arrays import Floats, floats, to_list
from acausal.core.errors import DataError, did_you_mean, listing, prefix_errors
from acausal.core.units.dimensions import coherent_dimension
from acausal.core.units.quantities import Origin, array_to_si
from acausal.io.readers import cells
from acausal.io.readers.cells import CellError, Kind, parse_stamps
from acausal.io.readers.titles import find_origin, fold_name, interpret_unit
from acausal.io.saved_events import SavedEvents

Key: TypeAlias = str | int
"""A column's name, or its position counted from 0."""
Row: TypeAlias = tuple[int, list[str]]
"""The number of a line, and its cells."""


@dataclass(frozen=True)
class ReadOptions:
    """The keywords that tell how to read a file."""

    table: str | None = None
    sheet: Key | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    day_first: bool | None = None
    missing: Sequence[str] = ()
    max_bytes: float = 500e6

    def check_size(self, size: float, verb: str = "unpacks to") -> None:
        if size > self.max_bytes:
            raise DataError(
                f"it {verb} more than the limit of {self.max_bytes / 1e6:g} MB; "
                "raise max_bytes= if there is memory for it"
            )


def make_options(given: dict[str, Any]) -> ReadOptions:
    """Check the keywords of `ac.read`, and return them as ReadOptions."""
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [name for name in given if name not in known]:
        hint = did_you_mean(unknown[0], known)
        raise TypeError(f"There is no option {unknown[0]!r} for a file.{hint}")
    if given.get("decimal") not in (None, ".", ","):
        raise DataError(f"decimal= is '.' or ',', not {given['decimal']!r}")
    if given.get("separator") is not None and len(given["separator"]) != 1:
        raise DataError(f"separator= is one character, not {given['separator']!r}")
    missing = [str(mark) for mark in to_list(given.get("missing"))]
    return replace(ReadOptions(**given), missing=missing)


@contextlib.contextmanager
def blame_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Add the name of the file to a DataError. The readers give only the cause."""
    try:
        yield
    except DataError as error:
        end = "" if str(error).endswith((".", "?")) else "."
        raise DataError(f"Cannot read {path}: {error}{end}") from error.__cause__
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error


@contextlib.contextmanager
def guard_parser(kind: str) -> Iterator[None]:
    """Turn the many errors that another library raises for a damaged file into a DataError."""
    try:
        yield
    except DataError:
        raise
    except Exception as error:
        raise DataError(f"it is damaged, or no {kind} file that can be read ({error})") from error


class Header(NamedTuple):
    line: int | None = None  # the number of the line with the names, if there is one
    names: Sequence[str] = ()
    units: Sequence[str] = ()
    width: int = 0  # how many cells a row of data usually has
    above: Sequence[Row] = ()  # all rows before the data, with the names and units


@dataclass(eq=False)
class Column:
    """An array of numbers, of any shape. It is converted to SI on request."""

    name: str  # `Contents` makes it unique in its file
    title: str = ""  # as it is written in the header
    unit: str = ""  # as the file spells it
    _: KW_ONLY
    values: Any = None
    lines: Sequence[int] | None = None  # the line of each row, if the file has lines
    is_si: bool = False
    given_unit: str | None = None  # from `units=`, which overrides the file
    doubt: str = ""  # the error to raise unless `units=` is given

    @functools.cached_property
    def kind(self) -> Kind:
        return Kind.NUMBER

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def numbers(self) -> tuple[Floats, str]:
        """Return the values as they are written, and their unit."""
        if np.iscomplexobj(self.values):
            raise DataError(f"{self.name!r} is complex; save its real and imaginary parts apart")
        return floats(self.values), self.unit

    def texts(self) -> list[str]:
        raise DataError(f"{self.name!r} holds numbers, not text")

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def to_si(self) -> tuple[Floats, str]:
        """Return the values in SI and their unit. With an unknown unit they stay as written."""
        values, unit = self.numbers()
        if self.given_unit is not None and self.kind is not Kind.STAMP:
            with prefix_errors(f"units= for {self.name!r}: ", DataError):
                return array_to_si(values, self.given_unit) if self.given_unit else (values, "")
        if self.doubt:
            raise DataError(self.doubt)
        meant = "" if self.is_si else interpret_unit(self.name, unit)
        return array_to_si(values, meant) if meant else (values, unit)

    def origin(self) -> Origin:
        """Return the unit that `to_si` converts from, or the message that it is not known."""
        if self.given_unit is not None and self.kind is not Kind.STAMP:
            return Origin(self.given_unit)
        is_si = self.is_si and self.unit and coherent_dimension(self.unit) is not None
        return Origin(self.unit) if is_si else find_origin(self.name, self.numbers()[1])

    def scale(self) -> float:
        """Return the SI size of a difference of 1 between written values."""
        step = Column(self.name, unit=self.numbers()[1], values=np.arange(2), is_si=self.is_si)
        step.given_unit = None if self.kind is Kind.STAMP else self.given_unit
        return float(np.ptp(step.to_si()[0]))


@dataclass(eq=False, kw_only=True)
class TextColumn(Column):
    """A column of cells as they are written. They are parsed when they are first needed."""

    cells: str  # one string with a line for each row, which is compact and quick to search
    options: ReadOptions = field(default_factory=ReadOptions)
    marks_of_file: set[str] = field(default_factory=set)  # the decimal marks that the file uses

    @functools.cached_property
    def kind(self) -> Kind:
        filled = itertools.islice(re.finditer(r"\S.*", self._with_gaps), 100)
        return cells.classify_cells([cell[0] for cell in filled])

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return (len(self.lines) if self.lines else self.cells.count("\n") + 1,)

    def texts(self) -> list[str]:
        return [cell.strip() for cell in self.cells.split("\n")]

    def numbers(self) -> tuple[Floats, str]:
        return self._parsed

    @functools.cached_property
    def _with_gaps(self) -> str:
        marks = "|".join(map(re.escape, self.options.missing))
        return re.sub(rf"(?m)^ *(?:{marks}) *$", "", self.cells) if marks else self.cells

    @functools.cached_property
    def _parsed(self) -> tuple[Floats, str]:
        text, unit = self._with_gaps, self.unit
        try:
            if self.kind is Kind.STAMP:
                return parse_stamps(text, self.options.day_first, f"{self.title} {unit}"), "s"
            if self.kind is Kind.QUANTITY:
                text, unit = cells.split_unit(text)
            mark = self.options.decimal or cells.choose_decimal_mark(text, self.marks_of_file)
            return cells.parse_numbers(text, mark), unit
        except CellError as error:
            row, cause = error.args
            cell = self.texts()[row][:40]
            if cell.startswith("="):
                cause = "is a formula without a result; recalculate the workbook and save it, or "
                cause += f"leave the column out with text={self.name!r}"
            elif self.kind is Kind.TEXT:
                cause = "is not a number, in a column of text"
            raise DataError(f"{self.place(row)}, column {self.name!r}: {cell!r} {cause}") from None


@dataclass(eq=False)
class Contents:
    """The columns of a text or a sheet, or the variables of an archive."""

    columns: list[Column]
    header: Header = field(default_factory=Header)
    are_variables: bool = False
    may_jump: bool = False  # a repeated breakpoint is a jump, as in Modelica
    time: Column | None = None  # set if the format defines which column is the time
    sha256: str = ""  # of the bytes that were read
    provenance: dict[str, Any] | None = None
    events: SavedEvents | None = None  # of a saved result, whose series follow the first column

    def __post_init__(self) -> None:
        """Make the names unique: first by adding the unit, then by numbering."""
        self._labels = [column.name for column in self.columns]
        counts = Counter(self._labels)
        for c in self.columns:
            if counts[c.name] > 1 and c.unit and c.title:
                c.name = f"{c.name} [{c.unit}]" if c.title == c.name else c.title
        counts, seen = Counter(column.name for column in self.columns), Counter[str]()
        for column in (column for column in self.columns if counts[column.name] > 1):
            seen[column.name] += 1
            column.name += f" #{seen[column.name]}"
        self.by_name = {column.name: column for column in self.columns}

    def find(self, key: Key) -> Column:
        """Return the one column that a key means, or raise a DataError."""
        found = self.matches(key)
        if len({(c.cells, c.unit) if isinstance(c, TextColumn) else c for c in found}) == 1:
            return found[0]
        if found:
            choices = self.choices(found)
            raise DataError(f"{key!r} could be any of {choices}; name one, or give its position")
        if isinstance(key, str):
            raise DataError(f"it has no series {key!r}.{did_you_mean(key, self._labels[:5_000])}")
        if self.are_variables:
            raise DataError(f"it holds variables, so name one of {self.choices()}, not {key!r}")
        last = len(self.columns) - 1
        raise DataError(f"it has no column {key!r}; give a name or a position from 0 to {last}")

    def matches(self, key: Key) -> list[Column]:
        """Return the columns that a key may mean. The exact spelling wins over the loose one."""
        if isinstance(key, str):
            if key in self.by_name:
                return [self.by_name[key]]
            loose = self._by_folded_name.get(fold_name(key), [])
            return [column for column in loose if column.title == key] or loose
        count = 0 if self.are_variables else len(self.columns)
        return [self.columns[key]] if isinstance(key, Integral) and -count <= key < count else []

    def choices(self, columns: Iterable[Column] | None = None) -> str:
        return listing([repr(column.name) for column in columns or self.columns], 20)

    @functools.cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        found = defaultdict(list)
        for label, c in zip(self._labels, self.columns, strict=True):
            for spelling in set(map(fold_name, (label, c.name, c.title, label + c.unit))) - {""}:
                found[spelling].append(c)
        return dict(found)

    def open_matrix(self, name: str | None = None) -> Contents:
        """Return the named matrix, or the only one, as a file without a header."""
        found = [self.find(name)] if name else [c for c in self.columns if len(c.shape) == 2]
        if len(found) > 1:
            raise DataError(f"it holds the tables {self.choices(found)}; choose one with table=")
        if not found or len(found[0].shape) != 2:
            raise DataError(f"there is no matrix among {self.choices(found)}; name the variables")
        columns = enumerate(found[0].numbers()[0].T)
        split = [Column(str(k), values=values, lines=found[0].lines) for k, values in columns]
        return replace(self, columns=split, are_variables=False, may_jump=True)
