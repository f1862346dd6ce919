"""Encoded rows, samples of them, and which rows judge a fit. Nothing here parses a table."""
