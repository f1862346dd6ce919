"""Sugiyama and Ogawa: a kernel's shape from a prior, and the search for its width."""
