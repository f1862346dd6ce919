"""A fixed kernel and targets to a predictor; calibration and blending. Learns no kernel."""
