"""Data sets, training, calibration, export and evaluation."""
