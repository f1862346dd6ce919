"""The machines of Ong, Smola and Williamson, which `hyperkernels.svm` exports."""
