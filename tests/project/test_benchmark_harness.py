"""The benchmark harness notices wrong answers and missing peers."""

import floors
import numpy as np
from harness import answers, suite
from harness.cases import case_named
from workloads import WORKLOADS


def test_a_wrong_answer_fails_the_check():
    final = case_named("motor").final
    right = np.outer(final, np.linspace(0, 1, 501))
    assert answers.fault(right, final, right) is None
    assert "ends at" in answers.fault(1.01 * right, final, right)
    for value in (0, np.nan):
        wrong = right.copy()
        wrong[1, 250] = value
        assert "differs from the reference" in answers.fault(wrong, final, right)


def test_a_missing_peer_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("OMC", raising=False)
    peers, missing = suite.find_peers(["openmodelica", "ngspice", "scipy"], tmp_path, 1)
    assert [peer.name for peer in peers] == ["scipy"]
    assert [sentence.split()[0] for sentence in missing] == ["openmodelica", "ngspice"]
    assert "omcompiler" in missing[0]


def test_the_floor_counts_the_unknowns_of_a_step():
    cells = floors.row("line", WORKLOADS["line(100)"], 1e10).split("|")
    assert (cells[1].strip(), int(cells[2])) == ("line", 201)
