"""What all `plot` methods that take names have in common."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from acausal.core.errors import DataError, ModelError

_Arguments = ParamSpec("_Arguments")
_Figure = TypeVar("_Figure")
_PICTURE = re.compile(r"(?i).+\.(png|svgz?|pdf|jpe?g|tiff?|webp|eps)")


def explaining_files(plot: Callable[_Arguments, _Figure]) -> Callable[_Arguments, _Figure]:
    """For a file among the names. They are tried first, since `noise.pdf` may be a variable."""

    @functools.wraps(plot)
    def explained(*given: _Arguments.args, **options: _Arguments.kwargs) -> _Figure:
        try:
            return plot(*given, **options)
        except (ModelError, DataError) as error:
            texts = [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
            for file in filter(_PICTURE.fullmatch, texts):
                hint = f"To save the plot, write file={file!r}; without file= it is a name."
                raise type(error)(f"{hint} {error}") from None
            raise

    return explained
