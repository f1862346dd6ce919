"""The SVM duals, as quadratic programs."""
