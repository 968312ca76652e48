"""What `result.animate()` returns."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import animation
from matplotlib.figure import Figure

from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError
from acausal.core.files import write_whole

_LOOKS: dict[str, dict[str, Any]] = {
    "ground": {"ls": "", "marker": "s", "ms": 13, "color": "0.6", "zorder": 1},
    "line": {"lw": 1.2, "color": "0.35", "zorder": 2},
    "spring": {"lw": 1.2, "color": "C2", "zorder": 2},
    "rod": {"lw": 4, "color": "C0", "solid_capstyle": "round", "zorder": 3},
    "mass": {"ls": "", "marker": "o", "ms": 11, "color": "C1", "zorder": 4},
    "joint": {"ls": "", "marker": "o", "ms": 6, "mfc": "w", "color": "k", "zorder": 5},
}
_ZIGZAG = np.array([0, 0, *[1, -1] * 6, 0, 0])
_SUFFIXES = ".gif", ".html", ".mp4", ".png"
_CROWDED = 30  # marks


class Animation:
    """A mechanism in motion. It plays in a notebook; `save` writes it, and `frame` draws one time.

    In space the world's y points up.
    """

    def __init__(
        self, title: str, times: Floats, scenes: list[tuple[str, Floats]], fps: float
    ) -> None:
        self.t, self._title, self._fps = times, title, fps
        self._is_spatial = any(points.shape[-1] == 3 for _, points in scenes)
        scenes = [(style, _in_space(points)) for style, points in scenes]
        everything = np.concatenate([points.reshape(-1, 3) for _, points in scenes])
        low, high = np.nanmin(everything, axis=0), np.nanmax(everything, axis=0)
        size = (high - low).max() or 1.0
        self._middle, self._reach = (low + high) / 2, np.maximum(high - low, 0.3 * size) / 2
        self._reach += 0.08 * size
        self._strokes = {
            style: np.concatenate(found, axis=1)
            for style in _LOOKS
            if (found := [_stroke(own, points, size) for own, points in scenes if own == style])
        }

    def frame(self, t: float | None = None) -> Figure:
        """The picture nearest to this time; by default the last."""
        figure, show = self._stage()
        show(-1 if t is None else int(np.argmin(abs(self.t - t))))
        return figure

    def save(self, path: str | os.PathLike[str]) -> None:
        """As .gif, .html, or .mp4 if ffmpeg is installed; or its last picture as .png."""
        path = Path(path)
        suffix = path.suffix.lower()
        if suffix not in _SUFFIXES:
            raise DataError(f"{path}: an animation is saved as {', '.join(_SUFFIXES)}.")
        if suffix == ".mp4" and not animation.writers.is_available("ffmpeg"):
            raise DataError(f"{path}: .mp4 needs the program ffmpeg. Install it, or use .gif.")
        write_whole(path, lambda stream: stream.write(self._encoded(suffix)))

    def __repr__(self) -> str:
        return f"<Animation of {self._title!r}: {len(self.t):,} pictures; use .save('file.gif')>"

    def _repr_html_(self) -> str:
        return self._film().to_jshtml()

    def _encoded(self, suffix: str) -> bytes:
        if suffix == ".html":
            return f"<!doctype html><meta charset=utf-8>{self._repr_html_()}".encode()
        with tempfile.TemporaryDirectory() as folder:  # matplotlib's writers take only a name
            path = Path(folder, "film" + suffix)
            if suffix == ".png":
                self.frame().savefig(path, dpi=120)
            else:
                self._film().save(path, writer="pillow" if suffix == ".gif" else "ffmpeg")
            return path.read_bytes()

    def _film(self) -> animation.FuncAnimation:
        figure, show = self._stage()
        return animation.FuncAnimation(figure, show, len(self.t), interval=1000 / self._fps)

    def _stage(self) -> tuple[Figure, Any]:
        """A figure, and the function that shows one picture in it."""
        figure = Figure(figsize=(6, 4.8), dpi=80)
        panel = self._spatial_panel(figure) if self._is_spatial else self._plane_panel(figure)
        nowhere: list[Any] = [[]] * (2 + self._is_spatial)
        lines = {style: panel.plot(*nowhere, **_LOOKS[style])[0] for style in self._strokes}
        for style, line in lines.items():
            count = np.isfinite(self._strokes[style][0, :, 0]).sum()
            line.set_markersize(line.get_markersize() * min(1, max(_CROWDED / (count + 1), 0.2)))

        def show(k: int) -> list[Any]:
            for style, line in lines.items():
                x, y, z = self._strokes[style][k].T
                line.set_data_3d(x, y, z) if self._is_spatial else line.set_data(x, y)
            panel.set_title(f"{self._title}, t = {self.t[k]:#.4g} s", parse_math=False)
            return list(lines.values())

        return figure, show

    def _plane_panel(self, figure: Figure) -> Any:
        x, y, _ = zip(self._middle - self._reach, self._middle + self._reach, strict=True)
        panel = figure.add_subplot(xlim=x, ylim=y, xlabel="x [m]", ylabel="y [m]", aspect="equal")
        panel.grid(alpha=0.3)
        return panel

    def _spatial_panel(self, figure: Figure) -> Any:
        panel: Any = figure.add_subplot(projection="3d")
        x, y, z = zip(self._middle - self._reach, self._middle + self._reach, strict=True)
        panel.view_init(elev=20, azim=30, vertical_axis="y")
        panel.set(xlim=x, ylim=y, zlim=z, xlabel="x [m]", ylabel="y [m]", zlabel="z [m]")
        panel.set_box_aspect(self._reach, zoom=0.95)
        panel.locator_params(nbins=4)
        return panel


def _in_space(points: Floats) -> Floats:
    return np.pad(points, [(0, 0)] * 3 + [(0, 3 - points.shape[-1])])


def _stroke(style: str, points: Floats, size: float) -> Floats:
    """For each time one line through all parts, with a gap after each."""
    if style == "spring":
        points = _coiled(points[:, :, :1], points[:, :, -1:], 0.02 * size)
    gaps = np.full_like(points[:, :, :1], np.nan)
    return np.concatenate([points, gaps], axis=2).reshape(len(points), -1, 3)


def _coiled(start: Floats, end: Floats, width: float) -> Floats:
    across = np.cross(end - start, [1e-3, 0, 1])
    across /= np.linalg.norm(across, axis=-1, keepdims=True) + 1e-300
    shares = np.linspace(0, 1, len(_ZIGZAG))[:, None]
    return floats(start + shares * (end - start) + width * _ZIGZAG[:, None] * across)
