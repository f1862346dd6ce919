"""The compiled evaluation of the learned kernel, in cache-sized tiles of the Gram matrix."""
