"""The default learners: the kernel that they share, and a folder for each task."""
