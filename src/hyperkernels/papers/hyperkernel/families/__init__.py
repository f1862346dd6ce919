"""Hyperkernels, and the span of kernels that each offers on given rows."""
