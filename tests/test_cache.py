"""The cache of compiled code."""

import os
import stat
import subprocess
import sys
import tempfile

import pytest

from acausal.native import cache, routines

pytestmark = pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")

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


def test_a_folder_that_others_can_write_is_not_trusted(folder):
    cache.cached("key", lambda: b"planted")
    folder.chmod(0o777)
    assert cache.cached("key", lambda: b"code") == b"code"


def test_without_a_usable_home_the_temporary_folder_serves(folder, tmp_path, monkeypatch):
    folder.parent.write_text("a file, so that no folder can be made here even by root")
    assert cache.cached("key", lambda: b"code") == cache.cached("key", never)
    monkeypatch.setattr(tempfile, "tempdir", str(folder.parent))
    assert cache.cached("key", lambda: b"uncached") == b"uncached"


def test_concurrent_first_runs_and_a_corrupt_cache(tmp_path):
    def run_at_once(count):
        environment = os.environ | {"ACAUSAL_CACHE_DIR": str(tmp_path)}
        options = {"env": environment, "stdout": subprocess.PIPE, "text": True}
        runs = [subprocess.Popen([sys.executable, "-c", RUN], **options) for _ in range(count)]
        assert [run.communicate()[0] for run in runs] == ["0.5\n"] * count

    run_at_once(3)
    kernels, solver = sorted((tmp_path / "kernels").iterdir(), key=lambda path: path.stat().st_size)
    whole, made = kernels.read_bytes(), solver.stat().st_mtime_ns
    kernels.write_bytes(whole[:-100] + bytes(100))
    run_at_once(3)
    assert (kernels.read_bytes(), solver.stat().st_mtime_ns) == (whole, made)


def test_a_warm_run_imports_nothing_slow():
    routines.prepare()
    check = "import sys; print({'numba', 'pint', 'matplotlib', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", RUN + check], text=True) == "0.5\nset()\n"
