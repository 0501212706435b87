"""What readers hand to the scores."""

from collections.abc import Sequence

from msgspec import Struct

from trueup.scores.ladder import Rungs

MISSING = "missing"  # the status of a problem that has no result


class Sample(Struct, frozen=True, gc=False):
    name: str
    status: str  # in a log, `correct` only says that both sides ran and can be compared
    passes: Rungs = 0
    right: bool = False  # the verdict, on which fast_p and pass@k rest
    speedup: float | None = None
    scoring_speedup: float | None = None  # enters S and ES where there is no speed-up to show

    @property
    def failure(self) -> str:
        """What it counts as at a level that it does not pass."""
        return _COUNTS_AS.get(self.status, self.status)


_COUNTS_AS = {"correct": "accuracy", "undecided": "accuracy", "timeout": "runtime_fail"}


class Suite(Struct, frozen=True, kw_only=True):
    name: str
    format: str
    paths: Sequence[str]
    samples: Sequence[Sample]
    attempts: Sequence[tuple[int, int]] = ()  # (tried, right) by problem; one try a sample if empty
    other_reading: Sequence[Sample] = ()  # the same log under the rules that were not chosen
    complete: bool = True  # False if shards are missing
    notes: Sequence[str] = ()


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names, for a note."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def noted(what: str, names: Sequence[str]) -> list[str]:
    """A note about these names, if there are any."""
    return [f"{what}: {some(names)}"] if names else []
