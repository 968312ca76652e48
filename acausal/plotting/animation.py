"""Animates the points and lines of a mechanism. `result.animate()` returns an `Animation`."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError
from acausal.core.files import open_draft
from acausal.plotting.plots import Figure

_STYLES: dict[str, dict[str, Any]] = {
    "ground": {"ls": "", "marker": "s", "ms": 13, "color": "0.6", "zorder": 1},
    "line": {"lw": 1.2, "color": "0.35", "zorder": 2},
    "spring": {"lw": 1.2, "color": "C2", "zorder": 2},
    "rod": {"lw": 4, "color": "C0", "solid_capstyle": "round", "zorder": 3},
    "mass": {"ls": "", "marker": "o", "ms": 11, "color": "C1", "zorder": 4},
    "joint": {"ls": "", "marker": "o", "ms": 6, "mfc": "w", "color": "k", "zorder": 5},
}
_ZIGZAG = np.array([0, 0, *[1, -1] * 6, 0, 0])
_SUFFIXES = ".gif", ".html", ".mp4", ".png"
_MAX_FULL_SIZE_MARKERS = 30  # more markers are drawn smaller


class Animation:
    """A mechanism in motion. It plays in a notebook. `save` writes it, and `frame` draws one time.

    In three dimensions the world's y axis points up.
    """

    def __init__(
        self, title: str, times: Floats, scenes: list[tuple[str, Floats]], fps: float
    ) -> None:
        self.t, self._title, self._fps = times, title, fps
        self._is_spatial = any(points.shape[-1] == 3 for _, points in scenes)
        # A scene's points are indexed by time, part, point and coordinate. Planar ones get z = 0.
        scenes = [(style, np.pad(p, [(0, 0)] * 3 + [(0, 3 - p.shape[-1])])) for style, p in scenes]
        everything = np.concatenate([points.reshape(-1, 3) for _, points in scenes])
        low, high = np.nanmin(everything, axis=0), np.nanmax(everything, axis=0)
        size = (high - low).max() or 1.0
        self._middle, self._reach = (low + high) / 2, np.maximum(high - low, 0.3 * size) / 2
        self._reach += 0.08 * size
        self._polylines = {
            style: np.concatenate(found, axis=1)
            for style in _STYLES
            if (found := [_join_parts(own, points, size) for own, points in scenes if own == style])
        }

    def frame(self, t: float | None = None) -> Figure:
        """Return the picture nearest to this time, by default the last."""
        figure, show = self._create_figure()
        show(-1 if t is None else int(np.argmin(abs(self.t - t))))
        return figure

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save as .gif, .html or, with ffmpeg, .mp4. A .png file gets the last picture."""
        from matplotlib import animation

        path = Path(path)
        suffix = path.suffix.lower()
        if suffix not in _SUFFIXES:
            raise DataError(f"{path}: an animation is saved as {', '.join(_SUFFIXES)}.")
        if suffix == ".mp4" and not animation.writers.is_available("ffmpeg"):
            raise DataError(f"{path}: .mp4 needs the program ffmpeg. Install it, or use .gif.")
        with open_draft(path) as stream:
            stream.write(self._encode(suffix))

    def __repr__(self) -> str:
        return f"<Animation of {self._title!r}: {len(self.t):,} pictures; use .save('file.gif')>"

    def _repr_html_(self) -> str:
        return str(self._animate().to_jshtml())

    def _encode(self, suffix: str) -> bytes:
        if suffix == ".html":
            return f"<!doctype html><meta charset=utf-8>{self._repr_html_()}".encode()
        with tempfile.TemporaryDirectory() as folder:  # matplotlib's writers take only a name
            path = Path(folder, "film" + suffix)
            if suffix == ".png":
                self.frame().savefig(path, dpi=120)
            else:
                self._animate().save(path, writer="pillow" if suffix == ".gif" else "ffmpeg")
            return path.read_bytes()

    def _animate(self) -> Any:
        from matplotlib import animation

        figure, show = self._create_figure()
        return animation.FuncAnimation(figure, show, len(self.t), interval=1000 / self._fps)

    def _create_figure(self) -> tuple[Figure, Any]:
        """Return a figure, and a function that shows picture `k` in it."""
        import matplotlib.figure

        figure = matplotlib.figure.Figure(figsize=(6, 4.8), dpi=80)
        panel = self._add_panel(figure)
        lines = {style: panel.plot([], [], **_STYLES[style])[0] for style in self._polylines}
        for style, line in lines.items():
            count = np.isfinite(self._polylines[style][0, :, 0]).sum()
            shrinkage = np.clip(_MAX_FULL_SIZE_MARKERS / (count + 1), 0.2, 1)
            line.set_markersize(line.get_markersize() * shrinkage)

        def show(k: int) -> list[Any]:
            for style, line in lines.items():
                x, y, z = self._polylines[style][k].T
                if self._is_spatial:
                    line.set_data_3d(x, y, z)
                else:
                    line.set_data(x, y)
            panel.set_title(f"{self._title}, t = {self.t[k]:#.4g} s", parse_math=False)
            return list(lines.values())

        return figure, show

    def _add_panel(self, figure: Figure) -> Any:
        x, y, z = zip(self._middle - self._reach, self._middle + self._reach, strict=True)
        panel: Any = figure.add_subplot(projection="3d" if self._is_spatial else None)
        panel.set(xlim=x, ylim=y, xlabel="x [m]", ylabel="y [m]")
        if self._is_spatial:
            panel.view_init(elev=20, azim=30, vertical_axis="y")
            panel.set(zlim=z, zlabel="z [m]")
            panel.set_box_aspect(self._reach, zoom=0.95)
            panel.locator_params(nbins=4)
        else:
            panel.set_aspect("equal")
            panel.grid(alpha=0.3)
        return panel


def _join_parts(style: str, points: Floats, size: float) -> Floats:
    """Return for each time one line through all parts, with a gap of NaN after each part."""
    if style == "spring":
        points = _draw_coil(points[:, :, :1], points[:, :, -1:], 0.02 * size)
    gaps = np.full_like(points[:, :, :1], np.nan)
    return np.concatenate([points, gaps], axis=2).reshape(len(points), -1, 3)


def _draw_coil(start: Floats, end: Floats, width: float) -> Floats:
    across = np.cross(end - start, [1e-3, 0, 1])  # tilted, for a spring that lies along z
    across /= np.linalg.norm(across, axis=-1, keepdims=True) + 1e-300
    shares = np.linspace(0, 1, len(_ZIGZAG))[:, None]
    return floats(start + shares * (end - start) + width * _ZIGZAG[:, None] * across)
