"""Regression, classification and novelty: their candidates, selection, stacking and defaults."""
