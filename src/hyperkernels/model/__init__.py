"""The stored nodes that a prediction needs. Nothing here fits, or imports scikit-learn."""
