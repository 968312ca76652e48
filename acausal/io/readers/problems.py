"""Readers raise a bare cause; here it gets the name of its file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from acausal.core.errors import DataError


class CellError(Exception):
    """A cell's row in its column, and what is wrong with it. The column knows the line."""


class NoNumbersError(DataError):
    """A text or a sheet holds no data."""


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        end = "" if str(error).endswith((".", "?")) else "."
        raise DataError(f"Cannot read {path}: {error}{end}") from error.__cause__
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error


@contextlib.contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around another library's parser, which raises many kinds of error for a damaged file."""
    try:
        yield
    except DataError:
        raise
    except Exception as error:
        raise DataError(f"it is damaged, or no {kind} file that can be read ({error})") from error
