"""The default detector. Start at `model.fit_novelty`."""
