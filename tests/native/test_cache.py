"""The cache of compiled code."""

import inspect
import os
import re
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from acausal.native import cache, objects, routines

needs_posix = pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")

RUN = """
import acausal as ac
class Decay(ac.Component):
    x = ac.Variable(start=1)
    def equations(self):
        yield ac.der(self.x) == -self.x**3
print(round(ac.simulate(Decay(), 1.5).final["x"], 4))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ACAUSAL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "cache" / "kernels"


def never():
    pytest.fail("the entry should have been in the cache")


@needs_posix
def test_entries_are_reused_and_private(folder):
    assert cache.cached("key", lambda: b"code") == cache.cached("key", never) == b"code"
    for path in (folder, *folder.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    cache.cached("key", lambda: b"code")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("key", lambda: b"anew") == cache.cached("key", never) == b"anew"


@needs_posix
def test_a_folder_that_others_can_write_is_not_trusted(folder):
    cache.cached("key", lambda: b"planted")
    folder.chmod(0o777)
    assert cache.cached("key", lambda: b"code") == b"code"


def test_without_a_usable_home_the_temporary_folder_serves(folder, tmp_path, monkeypatch):
    folder.parent.write_text("a file, so that no folder can be made here even by root")
    assert cache.cached("key", lambda: b"code") == cache.cached("key", never)
    monkeypatch.setattr(tempfile, "tempdir", str(folder.parent))
    assert cache.cached("key", lambda: b"uncached") == b"uncached"


def test_a_folder_that_refuses_files_is_read_and_the_temporary_one_written(folder, monkeypatch):
    """As on a full disk, or on Windows, where `os.access` calls every folder writable."""
    cache.cached("old", lambda: b"kept")
    write = Path.write_bytes

    def write_elsewhere(path, content):
        if path.parent == folder:
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_elsewhere)
    assert cache.cached("old", never) == b"kept"
    assert cache.cached("new", lambda: b"code") == cache.cached("new", never)
    assert len(list(folder.iterdir())) == 1


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("ACAUSAL_CACHE_DIR", "~/code")
    cache.cached("key", lambda: b"code")
    assert len(list(tmp_path.glob("code/kernels/*"))) == 1


def test_concurrent_first_runs_and_a_corrupt_cache(tmp_path, monkeypatch):
    """Compiling the solver three times would take minutes, so they race for the model's code."""

    def run_at_once(count):
        options = {"stdout": subprocess.PIPE, "text": True}
        runs = [subprocess.Popen([sys.executable, "-c", RUN], **options) for _ in range(count)]
        assert [run.communicate()[0] for run in runs] == ["0.5\n"] * count

    entries = {}
    monkeypatch.setattr(objects, "cached", lambda *a: entries.setdefault(a[0], cache.cached(*a)))
    routines._load_library.__wrapped__()
    monkeypatch.setenv("ACAUSAL_CACHE_DIR", str(tmp_path))
    for key, code in entries.items():
        cache.cached(key, lambda code=code: code)
    run_at_once(3)
    *_, kernels, solver = sorted(
        (tmp_path / "kernels").iterdir(), key=lambda path: path.stat().st_size
    )
    whole, made = kernels.read_bytes(), solver.stat().st_mtime_ns
    kernels.write_bytes(whole[:-100] + bytes(100))
    run_at_once(3)
    assert (kernels.read_bytes(), solver.stat().st_mtime_ns) == (whole, made)


def test_a_warm_run_imports_nothing_slow():
    routines.prepare()
    slow = {"numba", "pint", "matplotlib", "pandas", "plotly", "networkx", "jinja2"}
    check = f"import sys, acausal.components; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", RUN + check], text=True) == "0.5\nset()\n"


def test_the_key_covers_every_file_that_routines_take_names_from():
    """Numba compiles in the value of a constant, so a change to its file must renew the code."""
    sources = routines._list_sources()
    for module in {sys.modules[each.__module__] for each in routines._routines.values()}:
        imported = re.findall(r"^from (acausal\S+) import", inspect.getsource(module), re.MULTILINE)
        for name in {module.__name__, *imported}:
            if not name.startswith("acausal.core"):  # only types and Python helpers come from there
                assert Path(sys.modules[name].__file__) in sources, name
