"""Readers for the files that other programs and instruments write."""
