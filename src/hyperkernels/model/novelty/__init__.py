"""The stored nodes of a novelty detector."""
