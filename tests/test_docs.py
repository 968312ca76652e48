"""The code in the manual runs."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def run_page(name, folder):
    script, namespace = folder / "page.py", {}
    script.write_text("\n".join(BLOCK.findall(PAGES[name])), "utf-8")
    exec(compile(script.read_text("utf-8"), script, "exec"), namespace)
    plt.close("all")
    return namespace


@pytest.mark.parametrize("name", sorted(name for name in PAGES if BLOCK.search(PAGES[name])))
def test_the_blocks_of_a_page_run_in_order(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = run_page(name, tmp_path)
    if name == "tutorial.md":
        assert namespace["result"].final["rotor.w"] == pytest.approx(480, abs=0.1)
        assert namespace["soft"]["coil.i"].max() < namespace["result"]["coil.i"].max() / 3
