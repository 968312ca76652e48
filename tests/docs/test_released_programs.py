"""The programs of each released manual still run.

`tests/released/<version>/` holds the code blocks of each page and the examples, exactly as they
were released. Never edit them: a failure here means that users' programs break.
"""

import runpy
import sys

import pytest
from code_blocks import ROOT, enter_folder, run_page

RELEASED = ROOT / "tests" / "released"


def name_file(path):
    return path.relative_to(RELEASED).as_posix()


@pytest.mark.parametrize("page", sorted(RELEASED.glob("*/*.md")), ids=name_file)
def test_a_released_page_runs(page, tmp_path, monkeypatch):
    enter_folder(tmp_path, page.parent / "examples", monkeypatch)
    run_page(page.read_text("utf-8"))


@pytest.mark.parametrize("example", sorted(RELEASED.glob("*/examples/*.py")), ids=name_file)
def test_a_released_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [example.name])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
    assert list(tmp_path.glob(f"{example.stem}.*")), "it writes a picture"
