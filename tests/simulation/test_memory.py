"""The limit on the memory of a result."""

import psutil
import pytest

from acausal.simulation import memory


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_the_limit_of_a_container_counts(monkeypatch, tmp_path, name):
    (tmp_path / "memory").mkdir()
    monkeypatch.setattr(memory, "Path", lambda _, name: tmp_path / name)
    find_limit = memory._find_limit.__wrapped__
    (tmp_path / name).write_text("max\n")
    assert 1e6 < find_limit() <= psutil.virtual_memory().total / 2
    (tmp_path / name).write_text("2000000\n")
    assert find_limit() == 1e6
