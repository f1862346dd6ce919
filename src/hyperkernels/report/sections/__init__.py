"""The sections of the page, each of which gives its HTML."""
