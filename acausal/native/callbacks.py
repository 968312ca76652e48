"""Calls from native code back into Python.

An exception cannot travel through native code. It is kept here, and raised once the native call
has returned. Until then the callbacks of that thread do nothing, so that the call ends soon.
"""

import ctypes
import threading
from collections.abc import Callable, Generator

_PROTOTYPE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class _ThreadState(threading.local):
    error: BaseException | None = None


_thread = _ThreadState()


class Callback:
    """A C function `void f(void *data)` that runs `work(data)`. It lives as long as this object.

    `work` may be interrupted or skipped, so the caller must be able to see whether it was done.
    Only one thread may call the function at a time.
    """

    def __init__(self, work: Callable[[int], object]) -> None:
        server = _serve(work)
        next(server)
        self._pointer = _PROTOTYPE(server.send)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0


def raise_pending_error() -> None:
    """Raise the exception that a callback has raised in this thread, if there is one."""
    if _thread.error is not None:
        error, _thread.error = _thread.error, None
        raise error


def _serve(work: Callable[[int], object]) -> Generator[None, int, None]:
    """Run `work` for each value that is sent.

    Python raises a Ctrl-C from native code at the next instruction that it runs. In a function that
    comes before any `try`, and ctypes would drop the exception. A generator resumes inside a `try`.
    """
    while True:
        try:
            while True:
                data = yield
                if _thread.error is None:
                    work(data)
        except GeneratorExit:
            return
        except BaseException as error:
            _thread.error = error
