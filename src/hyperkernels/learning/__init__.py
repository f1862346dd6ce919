"""Learning a kernel from a family and a quality: the objective, its descent, and the SDP."""
