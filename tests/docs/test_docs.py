"""The code in the manual runs, its links lead somewhere, and its library pages are current."""

import re
import runpy
from types import SimpleNamespace

import pytest
from code_blocks import FENCE, ROOT, enter_folder, find_blocks, run_page

import acausal as ac
from acausal import cli

PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    enter_folder(tmp_path, ROOT / "examples", monkeypatch)


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize("name", [name for name in PAGES if find_blocks(PAGES[name])])
def test_the_find_blocks_a_page_run_in_order(name):
    namespace = run_page(PAGES[name])
    if name == "docs/tutorial.md":
        assert namespace["result"].final["rotor.w"] == pytest.approx(480, abs=0.1)
        assert namespace["soft"]["coil.i"].max() < namespace["result"]["coil.i"].max() / 3
        assert namespace["point"]["supply.v"] == pytest.approx(16.7, abs=0.05)
        assert namespace["point"]["copper.T"] == pytest.approx(273.15 + 29.0, abs=0.05)


def test_a_flag_cannot_be_abbreviated(capsys):
    """Otherwise a new flag could make a command in a user's script ambiguous."""
    with pytest.raises(SystemExit):
        cli.main(["run", "model.py", "--sto", "1"])
    assert "unrecognized arguments: --sto" in capsys.readouterr().err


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
    """The build of the manual checks anchors too, but it sees only docs/."""
    pages = PAGES | {"CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text("utf-8")}
    for name, text in pages.items():
        for target in re.findall(r"\]\(([\w/.-]+\.\w+)[)#]", text):
            assert ((ROOT / name).parent / target).exists(), f"{name}: {target}"
