"""The code in the manual runs."""

import re
import runpy
import shlex
import shutil
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest

import acausal as ac
from acausal import cli

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^( *)```(\w*).*\n((?s:.*?))^\1```", re.MULTILINE)
FILE_NAME = re.compile(r"# (\w+\.\w+)\n")
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


def blocks_of(text):
    return [(language, textwrap.dedent(code)) for _, language, code in FENCE.findall(text)]


def run_python(code, namespace):
    """From a file, since messages quote the lines of equations."""
    script = Path(f"block_{len(list(Path().glob('block_*.py')))}.py").resolve()
    script.write_text(code, "utf-8")
    exec(compile(code, script, "exec"), namespace)


def run_shell(code):
    """Scripts have their own tests, and `.ci/run` installs, so those need only name real files."""
    for line in re.split(r"\n|&&", code.replace("\\\n", "")):
        match shlex.split(line, comments=True):
            case ["acausal", *arguments] | ["python", "-m", "acausal", *arguments]:
                assert cli.main(arguments) == 0, line
            case ["python" | "pytest", script, *_] if script.endswith(".py"):
                assert Path(script).exists() or (ROOT / script).exists(), line


def run_page(text):
    namespace = {"__name__": "manual"}
    for language, code in blocks_of(text):
        if named := FILE_NAME.match(code):
            Path(named[1]).write_text(code, "utf-8")
        if language == "python":
            run_python(code, namespace)
        elif language == "sh":
            run_shell(code)
        elif language == "toml":
            assert named, "begin a TOML block with a comment that names its file"
            assert ac.read_config(named[1])
        else:
            assert language in ("text", "modelica"), f"a block of {language!r} would not be run"
    plt.close("all")
    return namespace


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    """A page may speak as from the checkout, or as from a folder with a saved example."""
    for folder in (tmp_path, tmp_path / "examples"):
        shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize("name", [name for name in PAGES if blocks_of(PAGES[name])])
def test_the_blocks_of_a_page_run_in_order(name):
    namespace = run_page(PAGES[name])
    if name == "docs/tutorial.md":
        assert namespace["result"].final["rotor.w"] == pytest.approx(480, abs=0.1)
        assert namespace["soft"]["coil.i"].max() < namespace["result"]["coil.i"].max() / 3
        assert namespace["point"]["supply.v"] == pytest.approx(16.7, abs=0.05)
        assert namespace["point"]["copper.T"] == pytest.approx(273.15 + 29.0, abs=0.05)


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize(
    ("page", "error"),
    [
        ("1. In a list:\n\n    ```python\n    1 / 0\n    ```\n", ZeroDivisionError),
        ("```sh\nacausal run examples/dc_motor.py \\\n  --set typo=1\n```\n", AssertionError),
        ("```toml\n# run.toml\ntypo = 1\n```\n", ac.DataError),
        ("```\nprint()\n```\n", AssertionError),
    ],
)
def test_a_faulty_block_is_noticed(page, error):
    with pytest.raises(error):
        run_page(page)


def test_no_code_hides_outside_a_fence():
    for name, text in PAGES.items():
        prose = FENCE.sub("", text)
        assert not re.search(r"```|^ {4,}(acausal|import|python) ", prose, re.MULTILINE), name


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


def test_links_lead_to_files():
    """The manual's build checks anchors too, but not the README."""
    for name, text in PAGES.items():
        for target in re.findall(r"\]\(([\w/.-]+\.\w+)[)#]", text):
            assert ((ROOT / name).parent / target).exists(), f"{name}: {target}"


def test_the_readme_lists_every_page():
    pages = [name for name in PAGES if Path(name).parent.name == "docs"]
    assert [name for name in pages if f"({name})" not in PAGES["README.md"]] == []
