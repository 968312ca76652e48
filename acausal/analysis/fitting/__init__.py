"""Calibration against measurements, and validation on others."""
