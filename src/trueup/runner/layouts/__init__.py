"""The ways in which a reference and its inputs lie on disk."""
