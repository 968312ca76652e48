"""Hashes of models and files, and the provenance of results."""

import copy
import hashlib
import json
import os
import pickle
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import circuit, dae, rc

import acausal as ac
from acausal.cli import main
from acausal.compiler.flat import hashing
from acausal.simulation.model import as_model

ROOT = Path(__file__).parents[2]
KEYS = ["version", "model", "parameters", "inputs", "initial", "variants", "solver", "files"]
every_format = pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat"])


def hash_of(system, variants=None):
    return as_model(system, variants).hash


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def table_file(path, last=2):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"time [s],v [V]\n0,0\n1,1\n9,{last}\n")
    return path


def with_levels():
    levels = ac.Variants({"low": el.Resistor(R=1), "high": el.Resistor(R=1)}, default="low")
    return circuit(s=(el.VoltageSource(v=1), 1, 0), r=(levels, 1, 2), c=(el.Capacitor(C=1), 2, 0))


def decay(rate):
    return dae(lambda self: [ac.der(self.x) == -rate(self.x)], x=1.0)


def test_the_hash_is_the_same_in_other_processes_and_folders(tmp_path):
    script = """
import runpy, sys, workloads, numpy as np, acausal as ac
from acausal.simulation.model import as_model
from helpers import dae, rc
if sys.argv[1] == "1":  # what was built before must not matter
    as_model(workloads.inverter(), None)
slope = ac.external(lambda x: np.tanh(x) if x not in {"a", "b", "c"} else 0)
models = [workloads.motor(), workloads.buck(), workloads.chain(3), workloads.plate(4)]
models += [rc(ac.Table.read("v.csv", method="spline"))]
models += [dae(lambda self: [ac.der(self.x) == -slope(self.x)], x=1.0)]
names = "electric_vehicle", "slider_crank", "positioning", "robot_arm"
models += [runpy.run_path(f"examples/{name}.py")["model"] for name in names]
print(*(as_model(m() if callable(m) else m, None).hash for m in models))
"""
    outputs = []
    for seed in "12":
        folder = table_file(tmp_path / seed / "v.csv").parent
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "main.py").write_text("\n" * int(seed) + script)
        env = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "main.py", seed]
        outputs.append(subprocess.check_output(command, cwd=folder, env=env, text=True).split())
    assert outputs[0] == outputs[1]
    assert len(set(outputs[0])) == 10


def test_the_hash_survives_copies_runs_and_new_names():
    system, renamed = workloads.motor(), rc(ac.Table([0, 1], [0, 1], name="ramp"))
    model = ac.compile(system)
    ac.simulate(model, 1, parameters={"winding.R": 1}, inputs={"supply.v": blocks.Sine(f=1)})
    assert model.hash == pickle.loads(pickle.dumps(model)).hash == hash_of(copy.deepcopy(system))
    assert hash_of(renamed) == hash_of(rc(ac.Table([0, 1], [0, 1])))


def test_every_change_gives_another_hash():
    def rewired(p, n):
        parts = el.VoltageSource(v=1), el.Resistor(R=1), el.Capacitor(C=1)
        return circuit(source=(parts[0], 1, 0), r=(parts[1], 1, 2), c=(parts[2], p, n))

    def started(**which):
        system = rc()
        for name, conditions in which.items():
            setattr(system, name, conditions)
        return system

    def resetting(level, value):
        def equations(self):
            yield ac.der(self.x) == 1
            yield ac.when(self.x > level, ac.assign(self.x, value))

        return dae(equations, x=0.0)

    x, y = [0, 1, 2, 3], [0, 1, 0, 1]
    tables = [(x, y), (x, x), ([0, 1, 2, 4], y), (x, y, "pchip"), (x, y, "linear", "hold")]
    rates = [ac.sin, ac.tanh, lambda x: 2 * x, lambda x: 3 * x, lambda x: x + 2]
    systems = [rc(), rc(R=1 + 2**-52), rc(v=2), rc(blocks.Sine(f=1)), rc(blocks.Sine(f=2))]
    systems += [rewired(0, 2), rewired(2, 1), *map(decay, rates)]
    systems += [started(initial={"c.v": 1}), started(initial={"c.v": 2}), started(guess={"c.v": 1})]
    systems += [resetting(1, 0), resetting(2, 0), resetting(1, 0.5)]
    systems += [rc(ac.Table(*each)) for each in tables]
    hashes = [*map(hash_of, systems), *(hash_of(with_levels(), {"r": k}) for k in ("low", "high"))]
    assert len(set(hashes)) == len(hashes)
    assert hash_of(rewired(2, 0)) == hashes[0]


def test_an_external_function_counts_by_what_it_does(tmp_path):
    def scaled(k):
        return lambda x: k * x

    def from_file(gain):
        file = tmp_path / f"law{len(list(tmp_path.iterdir()))}.py"
        file.write_text(f"K = {gain}\ndef inner(x): return K * x\ndef law(x): return inner(x)")
        namespace = {}
        exec(compile(file.read_text(), file, "exec"), namespace)
        return namespace["law"]

    class Law:
        def __init__(self, k):
            self.k = np.array([k])

        def __call__(self, x):
            return self.k[0] * x

    def hashes():
        laws = [lambda x: x + x, lambda x: x * x, np.sin, np.tanh]
        laws += [make(k) for make in (scaled, from_file, Law) for k in (1, 2)]
        laws += [np.vectorize(scaled(k)) for k in (3, 4)]
        return [hash_of(decay(ac.external(law))) for law in laws]

    assert hashes() == hashes()
    assert len(set(hashes())) == 12


def test_a_run_computes_no_hash(monkeypatch):
    monkeypatch.setattr(hashing, "digest", None)
    ac.simulate(ac.compile(rc()), 1, inputs={"source.v": blocks.Sine(f=1)})


def test_what_a_run_records():
    model = ac.compile(with_levels())
    options = {"parameters": {"c.C": "2 mF"}, "inputs": {"s.v": 5}, "initial": {"c.v": 1}}
    result = ac.simulate(model, 3, 1, variants={"r": "high"}, rtol=1e-5, max_step=0.5, **options)
    found = result.provenance
    assert list(found) == KEYS
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert found["version"] == ac.__version__
    assert found["model"] == {"name": "circuit", "hash": ac.compile(model, {"r": "high"}).hash}
    assert found["parameters"]["overridden"] == {"c.C": 0.002}
    assert found["parameters"]["values"].items() >= {"c.C": 0.002, "r.R": 1, "s.v": 5}.items()
    assert (found["inputs"], found["initial"]) == ({"s.v": 5}, {"c.v": 1})
    assert (found["variants"], found["files"]) == ({"r": "high"}, {})
    solver = {"method": "bdf", "rtol": 1e-5, "atol": None, "max_step": 0.5, "start": 1, "stop": 3}
    assert found["solver"] == solver
    assert pickle.loads(pickle.dumps(result)).provenance == found


def test_the_hash_of_the_values_is_that_of_a_model_which_has_them():
    found = ac.simulate(rc(), 1, parameters={"r.R": 2}).provenance
    assert (found["model"]["hash"], found["parameters"]["hash"]) == (
        hash_of(rc()),
        hash_of(rc(R=2)),
    )


def test_other_sources_leave_the_hash_of_the_model():
    model = ac.compile(rc(blocks.Step()))
    sources = [blocks.Sine(f=3), 2 * ac.time, 4, ac.Table([0, 1], [0, 1], name="ramp")]
    found = [ac.simulate(model, 1, inputs={"source.v": each}).provenance for each in sources]
    assert {each["model"]["hash"] for each in found} == {model.hash}
    assert len({each["parameters"]["hash"] for each in found}) == 4
    sine, formula, number, table = (each["inputs"]["source.v"] for each in found)
    assert (sine, formula, number, table["table"]) == ("Sine(f=3.0)", "2 * time", 4, "ramp")
    assert not any("height" in path for path in found[0]["parameters"]["values"])


def test_where_a_run_has_started():
    system = rc()
    system.initial = {"c.v": 0.5}

    def initial(given):
        return ac.simulate(system, 1, initial=given).provenance["initial"]

    earlier = ac.simulate(system, 1)
    assert (initial(None), initial({"c.v": None})) == ({}, {"c.v": None})
    assert initial(["steady", {"c.v": 2}]) == {"(from)": {"steady": {}}, "c.v": 2}
    assert initial(earlier)["(from)"]["result"]["c.v"] == earlier.final["c.v"]


def test_a_large_model_lists_some_values_and_hashes_all():
    model = ac.compile(workloads.ladder(600))

    def recorded(parameters):
        return ac.simulate(model, 1e-9, times=2, parameters=parameters).provenance["parameters"]

    assert recorded({"c[599].C": 7})["overridden"] == {"c[599].C": 7}
    first, second = (recorded({"*.R": 7, "*.C": 1, "c[599].C": C}) for C in (7, 8))
    assert (len(first["values"]), first["overridden"]["(more)"]) == (1001, 200)
    assert first.pop("hash") != second.pop("hash")
    assert first == second


def test_a_file_counts_as_it_was_when_read(tmp_path):
    path = table_file(tmp_path / "v.csv")
    then, table, data = sha256(path), ac.Table.read(path, name="supply"), ac.read(path)
    table_file(path, last=3)
    found = ac.simulate(pickle.loads(pickle.dumps(ac.compile(rc(table)))), 1).provenance
    assert (found["files"], data.sha256, data.provenance) == ({"v.csv": then}, then, None)
    assert tmp_path.name not in json.dumps(found)


def test_only_the_files_of_this_run_are_listed(tmp_path):
    path = table_file(tmp_path / "v.csv")
    table = ac.Table.read(path)
    path.write_text(path.read_text() + "\n")  # other bytes, but the same numbers
    for source in table, blocks.TimeTable(table=table), 2 * table(ac.time):
        model = ac.compile(rc(source))
        assert list(ac.simulate(model, 1).provenance["files"]) == ["v.csv"]
        assert ac.simulate(model, 1, inputs={"source.v": 1}).provenance["files"] == {}
        result = ac.simulate(model, 1, inputs={"source.v": ac.Table.read(path)})
        assert result.provenance["files"] == {"v.csv": sha256(path)}


def test_two_files_of_one_name_are_both_listed(tmp_path):
    paths = [table_file(tmp_path / str(k) / "v.csv", last=k) for k in (2, 3)]
    a, b = map(ac.Table.read, paths)
    files = ac.simulate(rc(a(ac.time) + b(ac.time)), 1).provenance["files"]
    assert (list(files), set(files.values())) == (["v.csv", "v.csv (2)"], set(map(sha256, paths)))


def test_the_files_of_a_config_are_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = table_file(tmp_path / "data" / "v.csv")
    Path("run.toml").write_text('stop = 1\n[inputs]\n"supply.v" = { file = "data/v.csv" }\n')
    example = str(ROOT / "examples" / "dc_motor.py")
    assert main(["run", example, "--config", "run.toml", "--out", "run.csv"]) == 0
    found = ac.read("run.csv").provenance
    assert found["files"] == {"v.csv": sha256(path)}
    assert found["model"]["hash"] == hash_of(runpy.run_path(example)["model"])


@every_format
@pytest.mark.parametrize("times", [[1.0], 501])
def test_a_saved_result_keeps_its_provenance(tmp_path, suffix, times):
    system = ac.System('Ölkühler, "neu"\n')
    system.inner = rc()
    result, path = ac.simulate(system, 1, times=times), tmp_path / f"run{suffix}"
    result.save(path)
    data = ac.read(path)
    assert (data.provenance, data.sha256) == (result.provenance, sha256(path))
    data.save(tmp_path / "part.npz", "inner.c.v")
    assert ac.read(tmp_path / "part.npz").provenance == result.provenance


def test_the_csv_is_all_numbers_under_one_header(tmp_path):
    result, path = ac.simulate(rc(), 1, outputs=["c.v"]), tmp_path / "run.csv"
    result.save(path)
    frame = pd.read_csv(path)
    assert list(frame) == ["time [s]", "c.v [V]"]
    np.testing.assert_array_equal(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1], result["c.v"])
    metadata = json.loads((tmp_path / "run.csv.acausal.json").read_text())
    assert (metadata["acausal_format"], metadata["sha256"]) == (2, sha256(path))
    assert metadata["provenance"] == result.provenance


def test_files_without_a_whole_provenance_still_open(tmp_path):
    (tmp_path / "old.csv").write_text("time [s],x [m],acausal_format\n0.0,2.0,1\n1.0,3.0,1\n")
    arrays = {"t": [0.0, 1], "names": ["x"], "units": ["m"], "values": [[2.0, 3]]}
    np.savez(tmp_path / "old.npz", acausal_format=1, **arrays)
    for data in ac.read(tmp_path / "old.csv"), ac.read(tmp_path / "old.npz"):
        assert (data["x"].tolist(), data.provenance) == ([2, 3], None)
    lines = (Path(__file__).parents[1] / "saved/0.1.0/result.csv").read_text().splitlines()
    (tmp_path / "run.csv").write_text("\n".join(lines[:3] + lines[4:]))
    data = ac.read(tmp_path / "run.csv")
    assert (len(data.t), data.provenance) == (20, None)


def test_operating_points_and_linear_models(tmp_path):
    model = ac.compile(rc())
    point = ac.trim(model, {"c.v": 3}, ["source.v"], parameters={"r.R": 2})
    linear = ac.linearize(model, "source.v", "c.v", at=point)
    for found in point.provenance, linear.provenance:
        assert (found["model"]["hash"], found["solver"]["method"]) == (model.hash, "steady")
        assert found["inputs"] == {"source.v": pytest.approx(3)}
        assert found["parameters"]["overridden"] == {"r.R": 2}
    assert ac.steady_state(model, frozen=["c.v"]).provenance["solver"]["frozen"] == ["c.v"]
    for name in "linear.npz", "linear.mat":
        linear.save(tmp_path / name)
        assert ac.read(tmp_path / name).provenance == linear.provenance


@every_format
def test_a_saved_sweep(tmp_path, suffix):
    paths = [table_file(tmp_path / f"v{k}.csv", last=k) for k in (2, 3)]
    values = {"r.R": [1, 2, 3], "source.v": list(map(ac.Table.read, paths))}
    ac.sweep(rc(), 1, values, times=3, rtol=1e-4).save(tmp_path / f"runs{suffix}")
    found = ac.read(tmp_path / f"runs{suffix}").provenance
    assert (found["model"]["hash"], found["solver"]["rtol"]) == (hash_of(rc()), 1e-4)
    assert found["files"] == {path.name: sha256(path) for path in paths}
    assert (found["sweep"]["runs"], found["sweep"]["values"]["r.R"]) == (6, [1, 2, 3])
