"""Is it right? Dtypes, sources, compiled scans, standards and diagnosis."""
