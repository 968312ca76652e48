"""Saving a run keeps its violations, and the files that it has read."""

import pytest
from acausal.components import blocks
from helpers import assert_names, dae, message_of

import acausal as ac


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat"])
def test_violations_are_saved(tmp_path, suffix):
    def equations(s):
        yield ac.der(s.x) == 1
        yield ac.require(s.x < 2, "über 2 °C", level="warning")

    with pytest.warns(ac.ModelWarning):
        result = ac.simulate(dae(equations, x=0), 3)
    result.save(tmp_path / f"run{suffix}")
    ac.read(tmp_path / f"run{suffix}").save(tmp_path / "again.npz")
    for name in (f"run{suffix}", "again.npz"):
        assert ac.read(tmp_path / name).violations == result.violations
    assert result.violations[0].time == pytest.approx(2)


@pytest.mark.parametrize("name", ["log.csv", "link.csv"])
@pytest.mark.parametrize("is_in_model", [True, False])
def test_a_result_does_not_replace_its_measurements(tmp_path, monkeypatch, name, is_in_model):
    monkeypatch.chdir(tmp_path)
    log = tmp_path / "log.csv"
    log.write_text("t,u\n0,1\n2,3\n")
    (tmp_path / "link.csv").hardlink_to(log)
    table = ac.Table.read("log.csv", "t", "u")
    block = blocks.Integrator(u=table if is_in_model else 0)
    result = ac.simulate(block, 2, inputs=None if is_in_model else {"u": table})
    log.write_text(grown := "t,u\n0,1\n2,3\n4,5\n")
    assert_names(message_of(lambda: result.save(name), ac.DataError), "overwrite", "log.csv")
    assert log.read_text() == grown
    result.save("run.csv")
    result.save("run.csv")
    assert str(tmp_path) not in (tmp_path / "run.csv.acausal.json").read_text()


@pytest.mark.parametrize("is_swept", [True, False])
def test_a_sweep_does_not_replace_its_measurements(tmp_path, is_swept):
    log = tmp_path / "log.csv"
    log.write_text(measured := "t,u\n0,1\n2,3\n")
    table = ac.Table.read(log, "t", "u")
    values = {"u": [0, table]} if is_swept else {"k": [1, 2]}
    runs = ac.sweep(blocks.Integrator(u=0 if is_swept else table), 2, values)
    assert_names(message_of(lambda: runs.save(log), ac.DataError), "overwrite", "log.csv")
    assert log.read_text() == measured
