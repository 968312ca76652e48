"""Readers and writers of data files and result files."""
