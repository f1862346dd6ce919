"""Thin scikit-learn faces: the default learners, each paper's, and `KernelLearner`."""
