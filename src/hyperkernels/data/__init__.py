"""Typed columns and targets to the rows that a model learns from, wherever they lie."""
