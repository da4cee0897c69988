"""Calibration, speed and scaling. See docs/benchmarks.md."""
