"""What a measurement can come to."""

from enum import StrEnum

DEFAULT_MARGIN = 0.02  # the smallest change that matters


class Outcome(StrEnum):
    REGRESSED = "regressed"
    IMPROVED = "improved"
    SAME = "same"  # shown to lie within the margin
    INCONCLUSIVE = "inconclusive"
    ADDED = "added"
    REMOVED = "removed"
    FAILED = "failed"
    SKIPPED = "skipped"
