"""The disk cache of compiled code.

Entries are executed, so a folder is used only if nobody else can write to it. An entry has a
checksum and is put in place by a rename. Readers thus see all of it or nothing, and need no lock.
"""

import contextlib
import hashlib
import os
import secrets
import stat
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

_MAGIC = b"acausal cache 1\n"


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """Return the bytes stored under `key`. Build and store them if they are missing or damaged."""
    name = hashlib.sha256(key.encode()).hexdigest()[:40] + ".bin"
    for folder in _find_private_folders():
        content = _read(folder / name)
        if content is not None:
            return content
        if _is_writable(folder):
            content = build()
            stored = _make_header(name, content) + content
            with contextlib.suppress(OSError), _write_draft(folder, stored) as draft:
                os.replace(draft, folder / name)
            return content
    return build()


def _find_private_folders() -> Iterator[Path]:
    """Yield the usual cache folder, then a temporary one for users whose home is read-only."""
    for locate in (_locate_usual_folder, _locate_temporary_folder):
        try:
            folder = locate()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _is_private(folder):
                continue
        except (OSError, RuntimeError):
            continue
        yield folder


def _locate_usual_folder() -> Path:
    chosen = os.environ.get("ACAUSAL_CACHE_DIR")
    folder = Path(chosen or platformdirs.user_cache_dir("acausal", appauthor=False))
    return folder.expanduser() / "kernels"  # the shells of Windows leave a ~ as it is


def _locate_temporary_folder() -> Path:
    user = os.getuid() if hasattr(os, "getuid") else "user"
    return Path(tempfile.gettempdir()) / f"acausal-{user}"


def _is_private(folder: Path) -> bool:
    if not hasattr(os, "getuid"):  # Windows: both places lie inside the user's profile
        return True
    status = folder.lstat()
    return (
        stat.S_ISDIR(status.st_mode)
        and status.st_uid == os.getuid()
        and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    )


def _make_header(name: str, content: bytes) -> bytes:
    return _MAGIC + hashlib.sha256(name.encode() + content).digest()


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[len(_MAGIC) + hashlib.sha256().digest_size :]
    return content if stored.startswith(_make_header(path.name, content)) else None


def _is_writable(folder: Path) -> bool:
    """Try to write, since `os.access` ignores a full disk and the permissions of Windows."""
    with contextlib.suppress(OSError), _write_draft(folder, _MAGIC):
        return True
    return False


@contextlib.contextmanager
def _write_draft(folder: Path, content: bytes) -> Iterator[Path]:
    """Yield a private temporary file. `mkstemp` can retry for hours in a locked Windows folder."""
    path = folder / f"{secrets.token_hex(8)}.tmp"
    try:
        path.touch(mode=0o600, exist_ok=False)
        path.write_bytes(content)
        yield path
    finally:
        path.unlink(missing_ok=True)
