"""LAPACK on blocks of a matrix, Cholesky factors and pivoting. Knows no kernels."""
