"""Typed columns to the rows that kernels see: column encoders, duplicates, targets and checks."""
