"""How people spell numbers, units, durations and dates."""
