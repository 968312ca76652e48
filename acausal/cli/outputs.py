"""The files that a command writes."""

from __future__ import annotations

import argparse
import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from acausal.core.errors import AcausalError, DataError
from acausal.core.files import check_folder
from acausal.io.pages import is_page
from acausal.io.result_files import files_written
from acausal.plotting.scales import Units


class Outputs:
    """The files of `--out` and of `--plot`.

    Make this once the command has read its inputs, and before its work begins. It refuses a file
    that cannot be written, that the command has read, or that two outputs share.
    """

    def __init__(
        self, options: argparse.Namespace, saved: Sequence[Path], plots: Sequence[Path]
    ) -> None:
        self.saved, self.plots = list(saved), list(plots)
        self._files_read: set[str] = options.files_read
        if plots:
            from acausal.plotting.plots import check_plot_name

            for file in plots:
                check_plot_name(file)
        self._check([*saved, *plots])

    @classmethod
    def of_run(cls, options: argparse.Namespace, arguments: dict[str, Any]) -> Outputs:
        """Take `out` and `plot` out of the arguments of a run."""
        return cls(options, arguments.pop("out", []), arguments.pop("plot", []))

    def write(
        self,
        report: object,
        to_save: Any,
        to_plot: Any,
        units: Units = None,
        is_partial: bool = False,
    ) -> None:
        """Write all files, and print the report. A file that fails does not stop the others."""
        shown = {"units": units} if units else {}
        jobs: dict[Path, Callable[[], object]] = {}
        for file in map(_partial_name, self.saved) if is_partial else self.saved:
            jobs[file] = functools.partial(to_save.save, file, **(shown if is_page(file) else {}))
        for file in self.plots:
            jobs[file] = functools.partial(to_plot.plot, file=file, **shown)
        # The files come first, since printing fails if the reader of a pipe has gone.
        written, errors = self._attempt(jobs)
        print(report, *(f"Wrote {file}" for file in written), sep="\n")
        if errors:
            raise errors[0] if len(errors) == 1 else DataError("\n".join(map(str, errors)))

    def save_partial(self, result: Any, noun: str) -> None:
        """Save unfinished work. The caller goes on to raise the error that has ended it."""
        names = map(_partial_name, self.saved)
        written, errors = self._attempt({n: functools.partial(result.save, n) for n in names})
        for file in written:
            print(f"Wrote the {noun} so far to {file}", file=sys.stderr)
        for error in errors:
            print(f"error: {error}", file=sys.stderr)

    def _attempt(
        self, jobs: dict[Path, Callable[[], object]]
    ) -> tuple[list[Path], list[AcausalError]]:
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
            for file in files_written(output):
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


def _partial_name(file: Path) -> Path:
    """Unfinished work has its own name, so that it neither passes for whole nor replaces that."""
    return file.with_suffix(".partial" + file.suffix)


def _identify(path: str | Path) -> object:
    """Return a value that is the same for all names of one file, links included."""
    try:
        status = os.stat(path)
        if status.st_ino:  # some file systems number no files
            return status.st_dev, status.st_ino
    except OSError:
        pass
    return os.path.normcase(os.path.realpath(path))
