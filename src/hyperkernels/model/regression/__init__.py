"""The stored nodes of a regression, and the predictive distribution that they give."""
