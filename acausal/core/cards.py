"""Cards: the heading and short tables that an object shows in a notebook or in IPython."""

import html
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from acausal.core.wording import format_table

MAX_ROWS = 30
_MAX_CELL_LENGTH = 100
_LEFT = 'style="text-align:left"'


class Listing:
    """The first rows of a table. Columns that are empty in all of these rows are left out."""

    def __init__(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], total: int | None = None
    ) -> None:
        every = list(rows if total is None else itertools.islice(rows, MAX_ROWS))
        shown = [list(map(shorten, row)) for row in every[:MAX_ROWS]]
        kept = [k for k in range(len(header)) if any(row[k] for row in shown)]
        self.header = [shorten(header[k]) for k in kept]
        self.rows = [[row[k] for k in kept] for row in shown]
        hidden = (len(every) if total is None else total) - len(shown)
        self.rest = f"and {hidden:,} more" if hidden > 0 else ""

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag} {_LEFT}>{html.escape(c)}</{tag}>' for c in cells)}</tr>"

        rows = [*self.rows, [self.rest]] if self.rest else self.rows
        body = "".join(line("td", row) for row in rows)
        return f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"

    def text(self) -> str:
        lines = format_table([self.header, *self.rows], "<" * len(self.header))
        return "\n".join(line for line in [*lines, f"  {self.rest}"] if line.strip())


class Card(NamedTuple):
    title: str
    note: str
    listings: Sequence[Listing] = ()

    def html(self) -> str:
        title, note = html.escape(shorten(self.title)), html.escape(shorten(self.note, 300))
        tables = "".join(each.html() for each in self.listings if each.rows)
        # These classes keep a notebook from typesetting text between two $ as a formula.
        heading = ": ".join(filter(None, (title and f"<b>{title}</b>", note)))
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{tables}</div>'

    def text(self) -> str:
        heading = ": ".join(filter(None, (shorten(self.title), shorten(self.note, 300))))
        return "\n\n".join([heading, *(each.text() for each in self.listings if each.rows)])


class Shown:
    """A base class that lets IPython show the card that the subclass returns from `_card`."""

    __slots__ = ()

    def _card(self) -> Card:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self._card().html()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        """Return the card as text. `_repr_pretty_` would also expand the entries of a list."""
        return {"text/plain": self._card().text()}


def shorten(text: str, most: int = _MAX_CELL_LENGTH) -> str:
    """Return the text as one printable line of at most `most` characters."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[: most + 1])
    return line if len(line) <= most else line[: most - 1] + "…"


def unit_text(unit: str | None) -> str:
    """Return the unit for display. A plain number gets an empty text."""
    return "" if unit in (None, "1") else str(unit)
