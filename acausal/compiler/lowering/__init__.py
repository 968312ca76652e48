"""Lowering: from the IR to the flat model."""
