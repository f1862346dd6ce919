"""How good a model is: folds, baselines and measures, for the commands, the page and notebooks."""
