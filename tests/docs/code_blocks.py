"""Run the code blocks of a Markdown page in order, as one program."""

import re
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

import acausal as ac
from acausal import cli

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^( *)```(\w*).*\n((?s:.*?))^\1```", re.MULTILINE)
FILE_NAME = re.compile(r"# (\w+\.\w+)\n")


def enter_folder(folder, examples, monkeypatch):
    """Work in `folder`, with a copy of the examples both there and in `examples/`.

    Some pages assume that the reader is in a clone, and others that one example was saved.
    """
    for target in (folder, folder / "examples"):
        shutil.copytree(examples, target, dirs_exist_ok=True)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))


def find_blocks(text):
    """Return the language and the code of each fenced block."""
    return [(language, textwrap.dedent(code)) for _, language, code in FENCE.findall(text)]


def run_page(text):
    """Run a page and return its variables. A block that begins with `# name.ext` is saved first."""
    namespace = {"__name__": "manual"}
    for language, code in find_blocks(text):
        if named := FILE_NAME.match(code):
            Path(named[1]).write_text(code, "utf-8")
        if language == "python":
            _run_python(code, namespace)
        elif language == "sh":
            _run_commands(code)
        elif language == "toml":
            assert named, "begin a TOML block with a comment that names its file"
            assert ac.read_config(named[1])
        else:
            assert language in ("text", "modelica"), f"a block of {language!r} would not be run"
    return namespace


def _run_python(code, namespace):
    # The code needs a file, because error messages quote the lines of equations.
    script = Path(f"block_{len(list(Path().glob('block_*.py')))}.py").resolve()
    script.write_text(code, "utf-8")
    exec(compile(code, script, "exec"), namespace)


def _run_commands(code):
    """Run the `acausal` commands. Scripts have tests of their own, so they only need to exist."""
    for line in re.split(r"\n|&&", code.replace("\\\n", "")):
        match shlex.split(line, comments=True):
            case ["acausal", *arguments] | ["python", "-m", "acausal", *arguments]:
                assert cli.main(arguments) == 0, line
            case ["python" | "pytest", script, *_] if script.endswith(".py"):
                assert Path(script).exists() or (ROOT / script).exists(), line
