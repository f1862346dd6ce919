"""Quality functionals: a Gram matrix and targets give a value and its gradient."""
