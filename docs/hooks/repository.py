"""An MkDocs hook that lets the same Markdown serve in a repository's browser and on the site."""

import posixpath
import re
from pathlib import Path

from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, InclusionLevel

LINK = re.compile(r"(?<=\]\()\.\./[\w./-]+(?=\))")
CODE = re.compile(r"`[^`]*`")


def _outside(page, link, config):
    """The file of the repository, outside docs/, to which a link leads; otherwise None."""
    path = posixpath.normpath(posixpath.join("docs", posixpath.dirname(page.src_uri), link))
    is_file = (Path(config.docs_dir).parent / path).is_file()
    return path if is_file and not path.startswith(("docs/", "../")) else None


def _listing(path, config):
    source = Path(config.docs_dir).parent / path
    text = f"# {path}\n\n````{source.suffix[1:]}\n{source.read_text('utf-8')}````\n"
    unlisted = InclusionLevel.NOT_IN_NAV
    return File.generated(config, f"source/{path}.md", content=text, inclusion=unlisted)


@event_priority(-100)
def on_config(config):
    """The offline plugin adds a script from another host. Only search from disk needs it."""
    config.extra.pop("polyfills", None)


def on_files(files, config):
    """The site holds only docs/, so each linked file, such as an example, gets a page."""
    paths = {
        _outside(page, link, config)
        for page in files.documentation_pages()
        for link in LINK.findall(page.content_string)
    }
    for path in sorted(paths - {None}):
        files.append(_listing(path, config))


def on_page_markdown(markdown, page, config, files):
    def to_listing(link):
        path = _outside(page.file, link[0], config)
        return f"{'../' * page.file.src_uri.count('/')}source/{path}.md" if path else link[0]

    return "\n".join(map(_with_plain_bars, LINK.sub(to_listing, markdown).split("\n")))


def _with_plain_bars(line):
    """In a table's code GitHub needs a backslash before a bar, and MkDocs would show it."""
    return CODE.sub(lambda code: code[0].replace(r"\|", "|"), line) if line[:1] == "|" else line
