"""A case: one set of parameters and one candidate. It is the unit that is checked, timed and reported."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from trueup.runner.activity import Failure
from trueup.runner.worker.session import Task
from trueup.runner.workers import Variables


class Case(Struct, frozen=True, kw_only=True):
    name: str
    parameters: dict[str, Any]
    candidate: str
    sample_id: int | None = None  # which of several tries at one problem
    task: Task
    variables: Variables
    replay: str
    failure: Failure | None = None  # its file could not be loaded
    missing: bool = False  # the folder of candidates has none for it


def names(stem: str, parameter_sets: Sequence[Mapping[str, Any]]) -> list[str]:
    """Such as `softmax[n=4097]`. Sets that read alike are numbered."""
    labels = [",".join(f"{key}={_short(value)}" for key, value in one.items()) for one in parameter_sets]
    counts = Counter(labels)
    labels = [f"{label}#{n}" if counts[label] > 1 else label for n, label in enumerate(labels, 1)]
    return [f"{stem}[{label}]" if label else stem for label in labels]


def _short(value: Any) -> str:
    text = "x".join(map(_short, value)) if isinstance(value, list) else " ".join(str(value).split())
    return text if len(text) <= 40 else f"{text[:37]}..."
