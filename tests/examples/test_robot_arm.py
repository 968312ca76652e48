"""The example's arm against its geometry and its statics."""

import runpy
from pathlib import Path

import numpy as np
from helpers import assert_follows, assert_names
from PIL import Image
from scipy.spatial.transform import Rotation


def test_the_arm_arrives_and_holds_its_weight(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    file = Path(__file__).parents[2] / "examples" / "robot_arm.py"
    example = runpy.run_path(str(file), run_name="__main__")
    assert_names(capsys.readouterr().out, "Joint 5", "The load ends at")
    assert Path("robot_arm.png").stat().st_size > 10_000
    with Image.open("robot_arm.gif") as film:
        assert film.n_frames > 20

    turn, points, axes = Rotation.identity(), [np.zeros(3)], []
    for n, r, angle in zip(example["AXES"], example["LINKS"], example["LAST"], strict=True):
        turn *= Rotation.from_rotvec(n * angle)
        axes.append(turn.apply(n))
        points.append(points[-1] + turn.apply(r))
    volumes = np.pi / 4 * np.square(example["DIAMETERS"]) * np.linalg.norm(example["LINKS"], axis=1)
    weights = np.outer([*2700 * volumes, 2], (0, 9.80665, 0))
    centres = np.add(points, [*points[1:], points[-1]]) / 2
    torques = [
        n @ np.cross(centres[k:] - points[k], weights[k:]).sum(0) for k, n in enumerate(axes)
    ]
    result = example["result"]
    assert_follows(result.final["load.r_0"], points[-1], 1e-6)
    assert_follows(result["joint[*].tau"][:, -1], torques, 1e-3)
    assert_follows(result["servo[*].supply.v"][:, -1], np.divide(torques, 100 * 0.08), 1e-3)
    assert result.energy().relative_error < 1e-4
