"""The HTML report as a file format.

The code that builds a report is in the top layer, so `save` methods cannot import it. They call
`write_page`, and `acausal/__init__.py` registers the function that does the work.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acausal.core.errors import DataError

_writer: Callable[..., None]


def register_page_writer(writer: Callable[..., None]) -> None:
    """Set the function to which `write_page` passes its arguments."""
    global _writer
    _writer = writer


def write_page(
    subject: Any, path: str | os.PathLike[str], units: Any, paths: list[str] | None = None
) -> None:
    """Write the report of a Series, a Fit or a Validation. `paths` selects series of a Series."""
    _writer(subject, path, units, paths)


def is_page(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".html", ".htm")


def check_units_suit(path: str | os.PathLike[str], units: object) -> None:
    """Raise a DataError if `units=` is given for a file that is not a report."""
    if units is not None and not is_page(path):
        raise DataError(
            f"{path}: a data file is always in SI units. units= is for .html reports and plots."
        )
