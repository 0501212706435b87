"""Values of flags that several commands take."""


def share(text: str) -> float:
    """A fraction, typed as 0.02 or as 2%."""
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
