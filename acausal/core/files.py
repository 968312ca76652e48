"""Writes a file safely: an existing file is replaced only when the new one is complete."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from acausal.core.errors import DataError


def check_folder(path: str | os.PathLike[str]) -> None:
    """Raise a DataError if the file's folder does not exist, or the file may not be replaced."""
    file = Path(path)
    if not os.path.isdir(file.parent):
        raise DataError(f"Cannot write {file}: there is no folder {file.parent}.")
    if os.path.exists(file) and not os.path.isfile(file):
        raise DataError(f"Cannot write {file}: that is a folder or a device, not a file.")
    # Renaming a draft over a file needs no permission on that file, so it is checked here.
    if os.path.exists(file) and not (os.access(file, os.W_OK) and file.stat().st_mode & 0o222):
        raise DataError(
            f"Cannot write {file}: it is read-only. Choose another name, or allow writing to it."
        )


@contextlib.contextmanager
def open_draft(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file, which replaces `path` if the block ends without an error."""
    check_folder(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        try:
            with open(draft, "xb") as file:
                yield file
            if target.is_file() and os.name != "nt":  # Windows cannot delete a read-only draft
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        may_be_open = os.name == "nt" and isinstance(error, PermissionError)
        hint = " If another program has it open, close it there." if may_be_open else ""
        raise DataError(f"Cannot write {path}: {error.strerror or error}.{hint}") from error
