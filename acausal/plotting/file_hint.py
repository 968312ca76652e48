"""Explains the error that follows if a file is passed to `plot` without `file=`."""

import functools
import os
import re
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from acausal.core.errors import DataError, ModelError

_Arguments = ParamSpec("_Arguments")
_Figure = TypeVar("_Figure")
_PICTURE = re.compile(r"(?i).+\.(png|svgz?|pdf|jpe?g|tiff?|webp|eps)")


def explain_misplaced_file(plot: Callable[_Arguments, _Figure]) -> Callable[_Arguments, _Figure]:
    """Decorate a `plot(*names)` method, to add a hint if a name looks like a picture file.

    The plot is tried first, because a name such as `noise.pdf` may be a variable.
    """

    @functools.wraps(plot)
    def plot_with_hint(*names: _Arguments.args, **options: _Arguments.kwargs) -> _Figure:
        try:
            return plot(*names, **options)
        except (ModelError, DataError) as error:
            texts = [os.fspath(name) for name in names if isinstance(name, str | os.PathLike)]
            if file := next(filter(_PICTURE.fullmatch, texts), None):
                hint = f"To save the plot, write file={file!r}; without file= it is a name."
                raise type(error)(f"{hint} {error}") from None
            raise

    return plot_with_hint
