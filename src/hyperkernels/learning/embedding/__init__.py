"""Training a learned embedding: its `network`, the `optimiser`, and the `training` run."""
