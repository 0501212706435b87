"""Units as harnesses and people write them, and what each says about a metric."""

import re
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

from msgspec import Struct

Better = Literal["lower", "higher"]

_SECONDS = {
    spelling: size
    for size, spellings in {
        1e-12: "ps picosecond",
        1e-9: "ns nsec nanosecond",
        1e-6: "us \N{GREEK SMALL LETTER MU}s usec microsecond",
        1e-3: "ms msec millisecond",
        1.0: "s sec second",
        60.0: "min minute",
        3600.0: "h hr hour",
    }.items()
    for spelling in spellings.split()
}
_PREFIXES = {"": 1.0} | {letter: 1e3**power for power, letter in enumerate("kmgtp", 1)}
_BYTES = (
    {f"{letter}b": size for letter, size in _PREFIXES.items()}
    | {f"{letter}ib": 1024.0**power for power, letter in enumerate("kmgt", 1)}
    | {"byte": 1.0}
)
_FLOPS = re.compile(r"([kmgtp]?)(fl)?op(?:s|s?/s)")
_PER_CALL = re.compile(r"/(?:op|iter|it|call)$")
_RATES = {"fps", "qps", "rps", "tps", "iops", "hz", "gbps", "mbps"}
_COUNTS = {"count", "allocs/op", "dispatches", "instructions"}


class Metric(Struct, frozen=True):
    """What is measured. Times are held in seconds and sizes in bytes."""

    name: str
    unit: str
    better: Better | None = "lower"  # None where nobody has said
    exact: bool = False  # the same program always gives the same value


TIME = Metric("time", "s")


@lru_cache(maxsize=1024)
def metric_for(unit: str) -> tuple[Metric, float]:
    """The metric that values in `unit` belong to, and the factor that brings them into its unit."""
    unit = normalize("NFKC", unit).strip(" .")
    word = _PER_CALL.sub("", unit.lower())
    if size := _size(word, _SECONDS):
        return TIME, size
    if size := _size(word, _BYTES):
        return Metric("size", "B", exact=True), size
    amount, _, period = word.rpartition("/")
    seconds = _size(period, _SECONDS) if amount else None
    if seconds and amount == "ops":
        return Metric("throughput", "ops/s", "higher"), 1 / seconds
    if seconds or word in _RATES or _FLOPS.fullmatch(word):
        return Metric("throughput", unit, "higher"), 1.0
    if unit.lower() in _COUNTS:
        return Metric("count", unit, exact=True), 1.0
    return Metric("cycles", unit) if word == "cycles" else Metric("value", unit, None), 1.0


def is_known(unit: str) -> bool:
    return metric_for(unit)[0].better is not None


def factor(source: str, target: str) -> float | None:
    """What turns a value in one unit into the other; None if they measure different things."""
    if source == target:
        return 1.0
    (kind, size), (other_kind, other_size) = _dimension(source), _dimension(target)
    return size / other_size if kind == other_kind else None


def _dimension(unit: str) -> tuple[str, float]:
    metric, size = metric_for(unit)
    word = metric.unit.lower()
    if word.endswith("/s") and (per_second := _size(word[:-2], _BYTES)):
        return "B/s", per_second
    if flops := _FLOPS.fullmatch(word):
        return f"{flops[2] or ''}ops/s", size * _PREFIXES[flops[1]]
    return word, size


def _size(word: str, sizes: dict[str, float]) -> float | None:
    return sizes.get(word) or (sizes.get(word[:-1]) if len(word) > 3 and word.endswith("s") else None)
