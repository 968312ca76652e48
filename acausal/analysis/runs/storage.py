"""Stores the values of many runs, in a temporary file if they are too many for the memory."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError

_MAX_IN_MEMORY = 64 * 2**20  # bytes
_STRIP_BYTES = 8 * 2**20


class Spool:
    """A long array of floats, in memory while it is small and otherwise in a temporary file."""

    def __init__(self, size: int = 0, content: bytes = b"") -> None:
        self.size = size
        self._file = tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        if size:
            self._file.truncate(8 * size)  # this moves a large array to a file before it is filled
            self.write(size - 1, np.zeros(1))
            self.write(0, np.frombuffer(content))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (self.size, self.read(0, self.size).tobytes())

    def write(self, first: int, values: Floats) -> None:
        try:
            self._file.seek(8 * first)
            self._file.write(values.tobytes())
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"The runs do not fit into {tempfile.gettempdir()}: {error.strerror}. Name fewer "
                "outputs=, give times=, such as times=501, or set TMPDIR."
            ) from error
        self.size = max(self.size, first + values.size)

    def read(self, first: int, count: int) -> Floats:
        with self._lock:
            self._file.seek(8 * first)
            return np.frombuffer(self._file.read(8 * count))


class SampleStore:
    """A table with a row for each sample, written by rows and read by strips of columns.

    Each strip is contiguous and has all samples, so quantiles are exact in bounded memory.
    """

    def __init__(self, samples: int, columns: int) -> None:
        self._samples, self._columns = samples, columns
        self._width = max(1, _STRIP_BYTES // (8 * samples))
        self._spool = Spool(samples * columns)

    def write(self, sample: int, row: Floats) -> None:
        for first in range(0, self._columns, self._width):
            piece = row[first : first + self._width]
            self._spool.write(first * self._samples + sample * len(piece), piece)

    def read_strips(self, start: int, stop: int) -> Iterator[Floats]:
        """Yield the strips that make up these columns. A row that was not written is zero."""
        for first in range(start - start % self._width, stop, self._width):
            width = min(self._width, self._columns - first)
            strip = self._spool.read(first * self._samples, width * self._samples)
            yield strip.reshape(self._samples, width)[:, max(0, start - first) : stop - first]
