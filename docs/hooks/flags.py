"""An MkDocs hook that replaces the comment `<!-- flags -->` by the help of each command."""

import argparse

from acausal.cli.flags import build_parser

MARK = "<!-- flags -->"


def on_page_markdown(markdown, page, config, files):
    if MARK not in markdown:
        return markdown
    # Argparse has no public way to list the subcommands of a parser.
    commands = next(each for each in build_parser()._actions if each.nargs == argparse.PARSER)
    sections = [
        f"### `acausal {name}`\n\n```text\n{command.format_help()}```"
        for name, command in commands.choices.items()
    ]
    return markdown.replace(MARK, "\n\n".join(sections))
