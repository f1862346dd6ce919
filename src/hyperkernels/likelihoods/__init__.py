"""The probability of what was observed, given a row's latent value. Each kind has one file."""
