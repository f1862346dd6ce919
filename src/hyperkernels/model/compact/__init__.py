"""A model without training rows: a `student` network, and the `heads` that turn it into answers."""
