"""What every reader returns: named columns, which become SI numbers when asked."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acausal.arrays import Floats, floats
from acausal.data.events import SavedEvents
from acausal.data.files import cells, titles
from acausal.data.files.cells import Kind
from acausal.data.files.options import Key, Options
from acausal.data.files.problems import CellError
from acausal.data.files.stamps import parse_stamps
from acausal.data.header_units import find_origin, meaning
from acausal.errors import DataError, ModelError, did_you_mean, listing
from acausal.symbolic.dimensions import coherent_dimension
from acausal.symbolic.units import Origin, array_to_si

_SAMPLE = 100


@dataclass(eq=False, kw_only=True)
class Column:
    name: str
    """Unique in its file, once that is a `Contents`."""
    title: str = ""
    """As the header has it."""
    unit: str = ""
    """As the file spells it."""
    given_unit: str | None = None
    """From `units=`, which overrides the file."""
    lines: Sequence[int] | None = None
    """The line of each row, where the file has lines."""

    @functools.cached_property
    def kind(self) -> Kind:
        return Kind.NUMBER

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def numbers(self) -> tuple[Floats, str]:
        """The values as they are written, and their unit."""
        raise NotImplementedError

    def texts(self) -> list[str]:
        raise DataError(f"{self.name!r} holds numbers, not text")

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def in_si(self) -> tuple[Floats, str]:
        """The values and their SI unit. A file's unit that is not known converts nothing."""
        values, unit = self.numbers()
        if self.given_unit is not None and self.kind is not Kind.STAMP:
            try:
                return array_to_si(values, self.given_unit) if self.given_unit else (values, "")
            except ModelError as error:
                raise DataError(f"units= for {self.name!r}: {error}") from None
        meant = meaning(self.name, unit)
        return array_to_si(values, meant) if meant else (values, unit)

    def origin(self) -> Origin:
        """Return the unit that `in_si` converts from, or the message that it is not known."""
        if self.given_unit is not None and self.kind is not Kind.STAMP:
            return Origin(self.given_unit)
        return find_origin(self.name, self.numbers()[1])

    def scale(self) -> float:
        """What a difference of 1 as it is written amounts to in SI."""
        given = None if self.kind is Kind.STAMP else self.given_unit
        step = ArrayColumn(
            name=self.name, unit=self.numbers()[1], given_unit=given, values=np.arange(2)
        )
        return float(np.ptp(step.in_si()[0]))


@dataclass(eq=False, kw_only=True)
class ArrayColumn(Column):
    """Numbers of any shape."""

    values: NDArray[Any]
    is_si: bool = False

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def numbers(self) -> tuple[Floats, str]:
        if self.values.dtype.kind == "c":
            raise DataError(f"{self.name!r} is complex; save its real and imaginary parts apart")
        return floats(self.values), self.unit

    def in_si(self) -> tuple[Floats, str]:
        return self.numbers() if self.is_si and self.given_unit is None else super().in_si()

    def origin(self) -> Origin:
        is_si = self.is_si and self.given_unit is None and coherent_dimension(self.unit) is not None
        return Origin(self.unit) if is_si and self.unit else super().origin()

    def scale(self) -> float:
        return 1.0 if self.is_si and self.given_unit is None else super().scale()


@dataclass(eq=False, kw_only=True)
class TextColumn(Column):
    cells: str
    """A line for each row. As one string they take little memory, and are searched quickly."""
    options: Options = field(default_factory=Options)
    marks_of_file: Callable[[], set[str]] = set

    @functools.cached_property
    def sample(self) -> list[str]:
        filled = itertools.islice(re.finditer(r"\S[^\n]*", self._with_gaps), _SAMPLE)
        return [cell[0].strip() for cell in filled]

    @functools.cached_property
    def kind(self) -> Kind:
        return cells.usual_kind(self.sample)

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return (self.cells.count("\n") + 1,)

    def texts(self) -> list[str]:
        return [cell.strip() for cell in self.cells.split("\n")]

    def numbers(self) -> tuple[Floats, str]:
        return self._parsed

    @functools.cached_property
    def _with_gaps(self) -> str:
        if not self.options.missing:
            return self.cells
        marks = "|".join(map(re.escape, self.options.missing))
        return re.sub(rf"(?m)^ *(?:{marks}) *$", "", self.cells)

    @functools.cached_property
    def _parsed(self) -> tuple[Floats, str]:
        try:
            return self._parse(self._with_gaps)
        except CellError as error:
            row, cause = error.args
            if self.kind is Kind.TEXT:
                cause = "is not a number, in a column of text"
            cell = self.texts()[row][:40]
            raise DataError(f"{self.place(row)}, column {self.name!r}: {cell!r} {cause}") from None

    def _parse(self, text: str) -> tuple[Floats, str]:
        if self.kind is Kind.STAMP:
            minutes_first = re.search(r"(?i)(?<![:\w])m(m|in)?:s", f"{self.title} {self.unit}")
            return parse_stamps(text, self.options.day_first, bool(minutes_first)), "s"
        text, unit = cells.split_unit(text) if self.kind is Kind.QUANTITY else (text, self.unit)
        mark = self.options.decimal or cells.decimal_mark(text, self.marks_of_file)
        return cells.parse_numbers(text, mark), unit


class MarksOfFile:
    """The decimal marks that a file's numbers prove, found when a column first needs them."""

    def __init__(self, columns: list[TextColumn]) -> None:
        self._columns = columns
        self._marks: set[str] | None = None

    def __call__(self) -> set[str]:
        if self._marks is None:
            numeric = [c.cells for c in self._columns if c.kind in (Kind.NUMBER, Kind.QUANTITY)]
            breakpoints = [c.title for c in self._columns if cells.kind_of(c.title) is Kind.NUMBER]
            self._marks = cells.proven_marks(numeric) or cells.proven_marks(breakpoints)
        return self._marks


class Contents:
    """The columns of a text or a sheet, or the variables of an archive."""

    def __init__(self, columns: list[Column], *, are_variables: bool = False) -> None:
        self.columns = columns
        self.are_variables = are_variables
        self.time: Column | None = None
        """The time axis, where the format itself says which it is."""
        self.captions: list[str] = []
        """The cells of the row above the header."""
        self.stub = ""
        """A lone first cell between the header and the data."""
        self.header_line: int | None = None
        self.sha256 = ""
        """Of the bytes that were read."""
        self.provenance: dict[str, Any] | None = None
        self.events: SavedEvents | None = None
        """Those of a saved result. Its series are the columns after the first, in order."""
        self._labels = [column.name for column in columns]
        _make_names_unique(columns)
        self._by_name = {column.name: column for column in columns}

    def find(self, key: Key) -> Column:
        found = self.matches(key)
        if len(found) == 1 or (found and _are_alike(found)):
            return found[0]
        if found:
            choices = listing([repr(column.name) for column in found])
            raise DataError(f"{key!r} could be any of {choices}; name one, or give its position")
        if isinstance(key, str):
            hint = did_you_mean(key, list(self._by_name)[:5_000])
            raise DataError(f"it has no series {key!r}.{hint}")
        if self.are_variables:
            raise DataError(f"it holds variables, so name one of {self.choices()}, not {key!r}")
        raise DataError(
            f"it has no column {key!r}; give a name or a position from 0 to {len(self.columns) - 1}"
        )

    def named(self, name: str) -> Column | None:
        return self._by_name.get(name)

    def matches(self, key: Key) -> list[Column]:
        """The columns that a key may mean. The exact spelling wins over the loose one."""
        if isinstance(key, str):
            if key in self._by_name:
                return [self._by_name[key]]
            loose = self._by_folded_name.get(titles.folded(key), [])
            return [column for column in loose if column.title == key] or loose
        count = 0 if self.are_variables else len(self.columns)
        return [self.columns[key]] if isinstance(key, Integral) and -count <= key < count else []

    def set_units(self, units: Mapping[Any, str | None]) -> None:
        for key, unit in units.items():
            self.find(key).given_unit = unit

    def choices(self, columns: Iterable[Column] | None = None) -> str:
        return listing([repr(column.name) for column in columns or self.columns], 20)

    @functools.cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        found = defaultdict(list)
        for label, column in zip(self._labels, self.columns, strict=True):
            spellings = (label, column.name, column.title, label + column.unit)
            for spelling in set(map(titles.folded, spellings)) - {""}:
                found[spelling].append(column)
        return dict(found)


def _make_names_unique(columns: list[Column]) -> None:
    """Namesakes keep their units in their names, and are numbered if that is not enough."""
    counts = Counter(column.name for column in columns)
    for column in columns:
        if counts[column.name] > 1 and column.unit and column.title:
            column.name = (
                f"{column.name} [{column.unit}]" if column.title == column.name else column.title
            )
    counts, seen = Counter(column.name for column in columns), Counter[str]()
    for column in columns:
        if counts[column.name] > 1:
            seen[column.name] += 1
            column.name += f" #{seen[column.name]}"


def _are_alike(columns: list[Column]) -> bool:
    written = {(c.cells, c.unit) if isinstance(c, TextColumn) else c for c in columns}
    return len(written) == 1


def columns_of(matrix: Column) -> Contents:
    """A matrix as a file without a header."""
    if len(matrix.shape) != 2:
        raise DataError(f"{matrix.name!r} is no matrix: its shape is {matrix.shape}")
    return Contents(
        [
            ArrayColumn(name=str(position), values=values, lines=matrix.lines)
            for position, values in enumerate(np.transpose(matrix.numbers()[0]))
        ]
    )
