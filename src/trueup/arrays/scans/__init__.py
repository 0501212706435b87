"""Compiled loops over tiles, and the threads that drive them. The standards share these."""
