"""The default classifier. Start at `model.fit_classification`."""
