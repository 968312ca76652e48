"""The position of an equation, a statement or a connection in the modeller's code."""

import os
from typing import NamedTuple


class Source(NamedTuple):
    """The text that the modeller wrote, and its position."""

    text: str
    file: str = ""
    line: int = 0

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}" if self.file else ""

    def __str__(self) -> str:
        text = self.text if len(self.text) <= 200 else self.text[:197] + "..."
        return f"{text}  ({self.place})".lstrip() if self.file else text
