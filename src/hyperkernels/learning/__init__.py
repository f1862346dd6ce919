"""Learning a kernel: the prior, the evidences, and the descents."""
