"""Numbers as people read them."""

_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))


def duration(seconds: float) -> str:
    rounded = abs(float(f"{seconds:.3g}"))
    unit, size = next((pair for pair in _TIME_UNITS if rounded >= pair[1]), _TIME_UNITS[-1])
    return f"{significant(seconds / size)} {unit}"


def significant(value: float) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:#.3g}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
