"""Arrays that are written once: in memory while they are small, and otherwise in a file."""

from __future__ import annotations

import tempfile
import threading
import weakref
from typing import Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError

_MAX_IN_MEMORY = 64 * 2**20  # bytes


class Spool:
    """One long row of numbers. `size` is how many it has."""

    def __init__(self, content: bytes = b"") -> None:
        self.size = 0
        self._file = tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        self.append(np.frombuffer(content))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (self.read(0, self.size).tobytes(),)

    def append(self, values: Floats) -> None:
        try:
            self._file.seek(8 * self.size)
            self._file.write(values.tobytes())
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"The runs do not fit into {tempfile.gettempdir()}: {error.strerror}. Name fewer "
                "outputs=, give times=, such as times=501, or set TMPDIR."
            ) from error
        self.size += values.size

    def read(self, first: int, count: int) -> Floats:
        with self._lock:
            self._file.seek(8 * first)
            return np.frombuffer(self._file.read(8 * count))
