"""Is it faster? The measurement model, statistics and rules."""
