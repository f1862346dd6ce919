"""Teaching a small network to copy a model (distillation), so that no training row is kept."""
