"""The code in the manual runs."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest

import acausal as ac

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


@pytest.fixture(scope="module")
def library():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "make_library.py")))


def test_the_reference_pages_are_current(library):
    written = {page.name: page.read_text("utf-8") for page in library.FOLDER.glob("*.md")}
    assert written == library.pages(), "run python docs/make_library.py"


def test_every_part_and_parameter_is_described(library):
    missing = []
    for title, module in library.modules().items():
        for name, cls in library.classes_of(module).items():
            missing += [f"{title}.{name}"] * (not cls.__doc__)
            for own, member in library.members_of(cls).items():
                is_settable = isinstance(member, ac.Parameter | ac.Option)
                lacks_unit = isinstance(member, ac.Parameter) and not member.unit
                if (is_settable and not member.doc) or (lacks_unit and title != "blocks"):
                    missing.append(f"{title}.{name}.{own}")
    assert missing == []


def test_links_lead_to_pages():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\(([\w/.]+\.md)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
