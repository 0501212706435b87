"""Scores of whole suites: S(t), ES(t), the aggregate, fast_p and pass@k."""
