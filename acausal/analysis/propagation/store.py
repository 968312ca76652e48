"""The outputs of all samples: in memory while they are small, and otherwise in a temporary file."""

from __future__ import annotations

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError

_MOST_IN_MEMORY = 64 * 2**20  # bytes
_STRIP = 8 * 2**20


class Store:
    """A table with a line for each sample, written by lines and read by strips of columns.

    A strip lies in one piece and has all the samples, so quantiles are exact.
    """

    def __init__(self, samples: int, columns: int) -> None:
        self._samples, self._columns = samples, columns
        self._width = max(1, _STRIP // (8 * samples))
        self._lock = threading.Lock()
        is_small = 8 * samples * columns <= _MOST_IN_MEMORY
        self._file: IO[bytes] = io.BytesIO() if is_small else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._put(8 * samples * columns - 1, b"\0")

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            self._file.seek(0)
            return Store, (self._samples, self._columns), (self._width, self._file.read())

    def __setstate__(self, state: tuple[int, bytes]) -> None:
        self._width = state[0]
        self._put(0, state[1])

    def write(self, sample: int, line: Floats) -> None:
        for first in range(0, self._columns, self._width):
            piece = line[first : first + self._width]
            self._put(8 * (first * self._samples + sample * len(piece)), piece.tobytes())

    def strips(self, start: int, stop: int) -> Iterator[Floats]:
        """Together they hold these columns. A line that was never written is zero."""
        for first in range(start - start % self._width, stop, self._width):
            width = min(self._width, self._columns - first)
            with self._lock:
                self._file.seek(8 * first * self._samples)
                strip = np.frombuffer(self._file.read(8 * width * self._samples))
            yield strip.reshape(self._samples, width)[:, max(0, start - first) : stop - first]

    def _put(self, place: int, data: bytes) -> None:
        try:
            self._file.seek(place)
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise DataError(
                f"The samples do not fit into {tempfile.gettempdir()}: {error.strerror}. Name "
                "fewer outputs=, ask for fewer times=, or set TMPDIR."
            ) from error
