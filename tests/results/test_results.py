"""Reading, plotting and saving results."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import workloads
from acausal.components import blocks
from helpers import assert_follows, rc

import acausal as ac
from acausal.io import result_files as formats
from acausal.simulation import progress

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def motor():
    return ac.simulate(workloads.motor(), 1, rtol=1e-8)


def test_eliminated_variables_satisfy_their_equations(motor):
    assert np.isfinite(motor["*"]).all()
    assert_follows(motor["winding.v"] + motor["coil.v"] + motor["emf.v"], 24, 1e-9)
    assert_follows(motor["rotor.phi"], 10 * motor["load.phi"], 1e-9)
    assert_follows(motor["winding.v"], motor["winding.R_actual"] * motor["coil.i"], 1e-9)
    assert_follows(0.02 * motor["load.a"], motor["load.flange_*.tau"].sum(axis=0), 1e-9)
    assert (motor["winding.R"] == 0.5).all()


def test_units(motor):
    assert [motor.units[path] for path in ("rotor.w", "coil.p.i", "coil.L")] == ["rad/s", "A", "H"]


def test_the_times_are_exactly_those_asked_for():
    times = [0.1, 0.1, 1 / 3, 0.9]
    assert ac.simulate(rc(), 1, times=times).t.tolist() == times
    assert ac.simulate(rc(), 1, times=5).t.tolist() == [0, 0.25, 0.5, 0.75, 1]


def test_values_between_output_times_are_as_exact_as_the_others():
    result = ac.simulate(rc(), 10, times=2)
    assert result.at(0.37)["r.i"] == pytest.approx(np.exp(-0.37), rel=1e-5)
    with pytest.raises(ac.ModelError, match="outside"):
        result.at(11)


def test_only_the_outputs_are_kept(motor):
    result = ac.simulate(
        workloads.motor(), 1, outputs=["winding.loss_power", "load.*"], times=motor.t, rtol=1e-8
    )
    assert_follows(result["winding.loss_power"], motor["winding.loss_power"], 1e-7)
    assert "load.w" in result
    with pytest.raises(ac.ModelError, match="outputs="):
        result["copper.T"]


def test_changing_an_array_leaves_the_result_alone(motor):
    motor["rotor.w"][:] = 0
    assert motor.final["rotor.w"] > 400


def test_a_plot_has_labelled_axes_for_each_unit(motor, tmp_path):
    figure = motor.plot("rotor.w", "load.w", "copper.T", file=tmp_path / "plot.png")
    assert [axes.get_ylabel() for axes in figure.axes] == ["w [rad/s]", "copper.T [K]"]
    assert [text.get_text() for text in figure.axes[0].get_legend().texts] == ["rotor.w", "load.w"]
    assert figure.axes[-1].get_xlabel() == "time [s]"
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_pandas(motor):
    frame = motor.to_pandas()
    np.testing.assert_array_equal(frame["load.w"], motor["load.w"])
    np.testing.assert_array_equal(frame.index, motor.t)


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat"])
def test_a_saved_result_reads_back_whole(motor, tmp_path, suffix):
    motor.save(tmp_path / f"run{suffix}")
    data = ac.read(tmp_path / f"run{suffix}")
    assert (data.names, dict(data.units)) == (motor.names, dict(motor.units))
    np.testing.assert_array_equal(data.t, motor.t)
    np.testing.assert_array_equal(data["*"], motor["*"])


def test_other_programs_read_the_csv(motor, tmp_path):
    motor.save(tmp_path / "run.csv")
    assert_follows(pd.read_csv(tmp_path / "run.csv")["load.w [rad/s]"], motor["load.w"], 1e-14)


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat"])
def test_a_damaged_or_newer_file_is_refused(motor, tmp_path, monkeypatch, suffix):
    path = tmp_path / f"run{suffix}"
    with monkeypatch.context() as future:
        future.setattr(formats, "FORMAT_VERSION", formats.FORMAT_VERSION + 1)
        motor.save(path)
    with pytest.raises(ac.DataError, match="upgrade"):
        ac.read(path)
    motor.save(path)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises((ac.DataError, ac.ModelWarning), match=r"run.*(damaged|cut short)"):
        ac.read(path)


def test_a_failed_save_keeps_the_old_file(motor, tmp_path, monkeypatch):
    def disk_full(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "run.npz").write_text("old")
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(ac.DataError, match="No space"):
        motor.save(tmp_path / "run.npz")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("run.npz", "old")]


def test_summary():
    model = ac.compile(workloads.motor())
    assert len(model.states) == 4
    assert {"coil.i", "copper.T"} < set(model.states)
    for words in ("13: 2 Inertia", "differentiated", "eliminated", "coil.i = 0 A"):
        assert words in model.summary()


def test_runs_on_threads_do_not_disturb_each_other():
    model = ac.compile(workloads.motor())

    def run(resistance):
        return ac.simulate(model, 600, parameters={"winding.R": resistance})["*"]

    values = np.linspace(0.3, 0.9, 24)
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(run, values))
    for found, resistance in zip(threaded, values, strict=True):
        np.testing.assert_array_equal(found, run(resistance))


def test_ctrl_c_keeps_the_run_so_far(monkeypatch):
    def press_ctrl_c(self, now):
        if now > 3:
            signal.raise_signal(signal.SIGINT)
            time.sleep(5)

    assert threading.current_thread() is threading.main_thread()
    monkeypatch.setattr(progress.Progress, "show", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt) as caught:
        ac.simulate(rc(v=1 + ac.sin(1e4 * ac.time)), 1e9, times=np.arange(1000.0))
    result = caught.value.result
    assert 3 < len(result.t) < 1000
    assert_follows(result["c.v"], 1 - np.exp(-result.t), 1e-3)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_long_run_shows_a_bar_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    ac.simulate(rc(v=blocks.Sine(f=1000)), 1)
    assert ("%|" in capsys.readouterr().err) == is_terminal


def test_a_result_and_its_snapshots_tell_which_names_they_have(motor):
    assert "rotor.w" in motor and "rotor.w" in motor.final and "rotor.x" not in motor
    assert motor.final.get("rotor.w") == motor["rotor.w"][-1]
    assert motor.final.get("rotor.x", "none") == "none"
