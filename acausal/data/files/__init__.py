"""Readers for files that other programs wrote. `docs/files.md` gives the rules."""
