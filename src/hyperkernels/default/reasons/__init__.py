"""Why a model answers as it does. It asks the model itself, so any blend or transform will do."""
