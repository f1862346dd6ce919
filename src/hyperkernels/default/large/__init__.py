"""Fitting a table that is too long for one matrix."""
