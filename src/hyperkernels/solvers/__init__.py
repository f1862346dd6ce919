"""From a kernel, a likelihood and a sample to a function and its held-out scores."""
