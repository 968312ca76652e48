"""Fills the records of the native loop, drives it, and keeps what it has recorded."""
