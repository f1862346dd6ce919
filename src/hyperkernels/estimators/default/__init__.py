"""The estimators that take raw tables and need no options."""
