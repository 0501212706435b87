"""Runs cases: worker processes, the check of their outputs, and their timing."""
