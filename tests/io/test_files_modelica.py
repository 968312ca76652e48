"""Tables and results as Modelica tools write and read them. All data here are synthetic."""

import struct

import DyMat
import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import circuit
from numpy.testing import assert_allclose, assert_array_equal

import acausal as ac


def table(tmp_path, rows, declaration="", **options):
    body = "\n".join(f"{x} {y}" for x, y in rows)
    (tmp_path / "a.txt").write_text(f"#1\ndouble tab1({len(rows)},2){declaration}\n{body}\n")
    return ac.Table.read(tmp_path / "a.txt", **options)


@pytest.mark.parametrize("words", ["  speed over time", " // 2 rows", "\t# 1 2", "; t [s], v"])
def test_words_after_a_declaration_are_a_comment(tmp_path, words):
    assert table(tmp_path, [(0, 1), (2, 5)], words)(1) == 3


@pytest.mark.parametrize(
    ("rows", "values", "area"),
    [
        ([(0, 0), (1, 0), (1, 1), (2, 3)], [0, 0, 1, 3, 5], 6),
        ([(0, 0), (1, 0), (1, 7), (1, 1), (2, 3)], [0, 0, 1, 3, 5], 6),
        ([(0, 0), (1, 2), (1, -1)], [-2, 1, -1, -1, -1], -1),
        ([(0, 4), (0, 0), (2, 2)], [4, 0.5, 1, 2, 3], 4.5),
        ([(1, 3), (1, 5)], [3, 3, 5, 5, 5], 13),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(beyond|outside):acausal.ModelWarning")
def test_a_repeated_time_is_a_jump(tmp_path, rows, values, area):
    curve = table(tmp_path, rows)
    assert_allclose(curve([-1, 0.5, 1, 2, 3]), values, atol=1e-12)
    result = ac.simulate(blocks.Integrator(u=blocks.TimeTable(table=curve)), 3)
    assert result.final["y"] == pytest.approx(area, rel=1e-5)


def test_a_jump_at_the_end_keeps_the_period(tmp_path):
    saw = table(tmp_path, [(0, 0), (2, 1), (2, 0)], outside="periodic")
    assert_allclose(saw([1, 3, 100.5]), [0.5, 0.5, 0.25])


def matrix(name, values, code):
    """A matrix of MAT version 4, whose code tells the type of its numbers."""
    values = np.asarray(values, {0: "<f8", 10: "<f4", 20: "<i4", 51: "u1"}[code])
    head = struct.pack("<5i", code, *values.shape, 0, len(name) + 1)
    return head + name.encode() + b"\0" + values.tobytes("F")


def letters(texts, pad):
    encoded = [text.encode() for text in texts]
    return np.array([list(text.ljust(max(map(len, encoded)) + 1, pad)) for text in encoded])


VARIABLES = {
    "Time": ("Time in [s]", 0, 1),
    "r.p.i": ("Current [A]", 2, 2),
    "r.n.i": ("Current [A]", 2, -2),
    "r.R": ("Resistance [Ohm]", 1, 2),
    "offset": ("[N.m]", 1, -2),
    "der(h)": ("der(Height) [m/s]", 2, 3),
    "probe.q": ("Charge [C]", 2, 3),
    "wall.Θ": ("Temperature [K|degC]", 2, 3),
    "gauge.p": ("[bar]", 2, 3),
    "x[2]": ("", 2, 3),
    "x[1]": ("Count [:#(type=Integer)]", 2, 2),
}
SAMPLES = np.array([[0, 1, 1, 2], [1, 2, 4, 3], [5, 6, 6, 8]])


@pytest.mark.parametrize(
    ("layout", "pad", "code"),
    [("binTrans", b" ", 10), ("binTrans", b"\0", 0), ("binNormal", b" ", 0)],
)
def test_a_result_gives_its_series_by_name(tmp_path, layout, pad, code):
    turned = np.transpose if layout == "binTrans" else np.asarray
    parts = [
        matrix("Aclass", letters(["Atrajectory", "1.1", "", layout], pad), 51),
        matrix("name", turned(letters(VARIABLES, pad)), 51),
        matrix("description", turned(letters([v[0] for v in VARIABLES.values()], pad)), 51),
        matrix("dataInfo", turned([[*v[1:], 0, -1] for v in VARIABLES.values()]), 20),
        matrix("data_1", turned([[0, 10], [2, 10]]), code),
        matrix("data_2", turned(SAMPLES.T), code),
    ]
    (tmp_path / "dsres.mat").write_bytes(b"".join(parts))
    data, (t, i, v) = ac.read(tmp_path / "dsres.mat"), SAMPLES
    assert data.names == list(VARIABLES)[1:]
    assert_array_equal(data.t, t)
    assert_array_equal(data["*"], [i, -i, [10] * 4, [-10] * 4, v, v, v, 1e5 * v, v, i])
    assert_array_equal(data["x"], [i, v])
    assert list(data.units.values()) == ["A", "A", "ohm", "N*m", "m/s", "C", "K", "Pa", "", ""]
    curve = ac.Table.read(tmp_path / "dsres.mat", "time", "r.n.i")
    assert_allclose(curve([0.5, 1, 1.5]), [-1.5, -4, -3.5])


def test_a_result_of_version_1_0(tmp_path):
    parts = [
        matrix("Aclass", letters(["Atrajectory", "1.0", "Stored", "binNormal"], b" "), 51),
        matrix("names", letters(["Time", "a.i", "b"], b" "), 51),
        matrix("data", SAMPLES.T, 0),
    ]
    (tmp_path / "plot.mat").write_bytes(b"".join(parts))
    data = ac.read(tmp_path / "plot.mat")
    assert_array_equal([data.t, data["a.i"], data["b"]], SAMPLES)


@pytest.fixture(scope="module")
def result():
    source = el.VoltageSource(v=blocks.Step(height=2, start_time=1))
    parts = {"r": (el.Resistor(R=1), 1, 2), "c": (el.Capacitor(C=1), 2, 0)}
    return ac.simulate(circuit(source=(source, 1, 0), **parts), 3)


def test_another_reader_opens_a_saved_result(tmp_path, result):
    result.save(tmp_path / "run.mat", format="modelica")
    other = DyMat.DyMatFile(str(tmp_path / "run.mat"))
    assert list(other.names()) == result.names
    t = other.abscissa("c.v", valuesOnly=True)
    assert_allclose(other["c.v"], 2 * (1 - np.exp(1 - t)) * (t > 1), atol=1e-4)
    assert_array_equal([t, *map(other.data, result.names)], [result.t, *result["*"]])
    assert other.description("c.v") == "[V]"
    again = ac.read(tmp_path / "run.mat")
    assert dict(again.units) == dict(result.units)
    assert_array_equal(again["*"], result["*"])


def test_a_saved_result_has_the_matrices_that_the_tools_require(tmp_path):
    (tmp_path / "a.csv").write_text("t,Δp (Pa),M (Nm),a (m/s²)\n0,1,2,3\n1,4,5,6\n", "utf-8")
    ac.read(tmp_path / "a.csv").save(tmp_path / "a.mat", format="modelica")
    parts = [
        matrix("Aclass", letters(["Atrajectory", "1.1", "", "binTrans"], b" ")[:, :-1], 51),
        matrix("name", letters(["time", "Δp", "M", "a"], b" ").T[:-1], 51),
        matrix("description", letters(["Time in [s]", "[Pa]", "[N.m]", "[m/s2]"], b" ").T[:-1], 51),
        matrix("dataInfo", [[0, 2, 2, 2], [1, 2, 3, 4], [0] * 4, [-1] * 4], 20),
        matrix("data_1", [[0, 1]], 0),
        matrix("data_2", [[0, 1], [1, 4], [2, 5], [3, 6]], 0),
    ]
    assert (tmp_path / "a.mat").read_bytes() == b"".join(parts)


@pytest.mark.parametrize(
    ("name", "format", "message"), [("a.csv", "modelica", r"end in \.mat"), ("a.mat", "v7", "'v7'")]
)
def test_a_wrong_format_is_refused(tmp_path, result, name, format, message):
    with pytest.raises(ac.DataError, match=message):
        result.save(tmp_path / name, format=format)
    assert not list(tmp_path.iterdir())
