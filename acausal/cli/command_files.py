"""Writes the files of a command, and keeps it from overwriting a file that it has read."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from acausal.core.errors import AcausalError, DataError
from acausal.core.files import check_folder
from acausal.io.pages import is_page
from acausal.io.result_files import list_files_written
from acausal.plotting.plots import check_plot_name
from acausal.plotting.scales import Units

_recordings: list[set[str]] = []


@contextlib.contextmanager
def record_files_read() -> Iterator[set[str]]:
    """Yield a set that gains the absolute path of each file that the block opens to read.

    A model is a Python file, and may read its data with any library. So the files are taken from
    the audit event that Python raises whenever it opens one.
    """
    _install_hook()
    _recordings.append(set())
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


@functools.cache
def _install_hook() -> None:
    """Install the audit hook once. Python cannot remove it, so it stays idle between commands."""
    sys.addaudithook(_note_opening)


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _recordings:
        path, _, flags = arguments
        is_read = not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_TRUNC)
        with contextlib.suppress(OSError, ValueError):  # or the caller's `open` would fail
            if is_read and os.path.isfile(path):
                _recordings[-1].add(os.path.abspath(os.fsdecode(path)))


class OutputFiles:
    """The files of `--out` and of `--plot`.

    Make this once the command has read its inputs, and before its work begins. It refuses a file
    that cannot be written, that the command has read, or that two outputs share.
    """

    def __init__(self, options: Namespace, saved: list[Path], plots: list[Path] | None) -> None:
        self.saved, self.plots = saved, plots or []
        self._files_read: set[str] = options.files_read
        for file in self.plots:
            check_plot_name(file)
        self._check([*self.saved, *self.plots])

    @classmethod
    def take_from_run(cls, options: Namespace, arguments: dict[str, Any]) -> OutputFiles:
        """Remove `out` and `plot` from the arguments of a run, and return those files."""
        return cls(options, arguments.pop("out", []), arguments.pop("plot", []))

    def write(
        self,
        subject: Any,
        to_save: Any = None,
        units: Units = None,
        summarise: Callable[[Any], str] = str,
        is_partial: bool = False,
    ) -> None:
        """Save, plot and print the subject. A file that fails does not stop the others.

        `to_save` is saved in place of the subject, if it is given.
        """
        save = subject.save if to_save is None else to_save.save
        shown = {"units": units} if units else {}
        jobs = {
            file: functools.partial(save, file, **(shown if is_page(file) else {}))
            for file in (map(_name_partial, self.saved) if is_partial else self.saved)
        }
        jobs |= {file: functools.partial(subject.plot, file=file, **shown) for file in self.plots}
        # The files come first: a summary may repeat the run, and printing to a closed pipe fails.
        written, errors = self._run_jobs(jobs)
        print(summarise(subject), *(f"Wrote {file}" for file in written), sep="\n")
        if errors:
            raise errors[0] if len(errors) == 1 else DataError("\n".join(map(str, errors)))

    def save_partial(self, result: Any, noun: str) -> None:
        """Save unfinished work. The caller goes on to raise the error that has ended it."""
        files = map(_name_partial, self.saved)
        written, errors = self._run_jobs({f: functools.partial(result.save, f) for f in files})
        for file in written:
            print(f"Wrote the {noun} so far to {file}", file=sys.stderr)
        for error in errors:
            print(f"error: {error}", file=sys.stderr)

    def _run_jobs(self, jobs: dict[Path, Any]) -> tuple[list[Path], list[AcausalError]]:
        """Call the writer of each file. Return the files written, and the errors of the others."""
        written, errors = [], []
        # A page may repeat the run. If that is interrupted, the other files are already there.
        for file in sorted(jobs, key=is_page):
            try:
                self._check([file])  # an external function may have read it during the run
                jobs[file]()
                written.append(file)
            except AcausalError as error:
                errors.append(error)
        return written, errors

    def _check(self, outputs: Sequence[Path]) -> None:
        inputs = {_identify(path): path for path in sorted(self._files_read)}
        taken: dict[object, Path] = {}
        for output in outputs:
            for file in list_files_written(output):
                check_folder(file)
                identity = _identify(file)
                if identity in inputs:
                    raise DataError(
                        f"Writing {output} would overwrite {inputs[identity]}, which is an input "
                        "of this command. Choose another name for the output."
                    )
                if identity in taken:
                    raise DataError(
                        f"The outputs {taken[identity]} and {output} are the same file. Give each "
                        "a name of its own."
                    )
                taken[identity] = output


def _name_partial(file: Path) -> Path:
    """Name the file of unfinished work, which must not pass for finished work or replace it."""
    return file.with_suffix(".partial" + file.suffix)


def _identify(path: str | Path) -> object:
    """Return a value that is the same for all names of one file, links included."""
    with contextlib.suppress(OSError):
        if (status := os.stat(path)).st_ino:  # some file systems do not number their files
            return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))
