"""The default regressor. Start at `model.fit_regression`."""
