"""Runs the examples, and writes small copies of their pictures to docs/gallery/.

`python docs/make_gallery.py` does all of them; names such as `dc_motor` choose some.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).resolve().parent / "gallery"
EXAMPLES = FOLDER.parents[1] / "examples"
LARGEST = 900, 700  # pixels
COLOURS = 64


def write_picture(name: str) -> None:
    """An example's animation if it makes one, and otherwise its plot."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], cwd=scratch, check=True)
        if (animation := Path(scratch, f"{name}.gif")).exists():
            shutil.copy(animation, FOLDER)
            return
        with Image.open(Path(scratch, f"{name}.png")) as plot:
            small = plot.convert("RGB")
    small.thumbnail(LARGEST, Image.Resampling.LANCZOS)
    # Unlike the default method, this one keeps the white white and the thin lines in colour.
    small = small.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or sorted(file.stem for file in EXAMPLES.glob("*.py")):
        write_picture(name)
