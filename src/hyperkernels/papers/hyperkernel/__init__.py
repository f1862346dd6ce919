"""Ong, Smola and Williamson (2005): hyperkernels, the SVM duals, and learning their kernel."""
