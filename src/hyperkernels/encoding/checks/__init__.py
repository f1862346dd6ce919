"""Warnings about data that can be read, but are suspicious."""
