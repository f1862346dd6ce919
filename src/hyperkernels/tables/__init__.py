"""Files and data frames to named, typed columns. Knows no targets."""
