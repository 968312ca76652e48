"""Shows the progress bar of long runs."""

import sys
import time
from typing import Any

_PATIENCE = 1.0  # seconds before a bar appears


class Progress:
    """A bar that appears once a run has taken a while, by default only if a person is watching."""

    def __init__(self, title: str, start: float, stop: float, wanted: bool | None) -> None:
        self._title, self._start, self._stop, self._is_wanted = title, start, stop, wanted
        self._due = time.perf_counter() + _PATIENCE
        self._bar: Any = None

    def show(self, now: float, note: str = "") -> None:
        is_due = self._bar is None and time.perf_counter() > self._due
        if is_due and (is_interactive() if self._is_wanted is None else self._is_wanted):
            from tqdm import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
            span, done = self._stop - self._start, now - self._start
            self._bar = tqdm(
                total=span, initial=done, desc=self._title, bar_format=layout, leave=False
            )
        if self._bar is not None:
            self._bar.set_postfix_str(note or f"t = {now:.4g} s", refresh=False)
            self._bar.update(now - self._start - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def is_interactive() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
