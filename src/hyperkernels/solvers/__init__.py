"""The duals of the support vector machines, as quadratic programs."""
