"""A failure's arrays, kept as files that `trueup diff` and `trueup.load` read."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from trueup.arrays import files
from trueup.arrays.array import Array
from trueup.runner.activity import WorkerError
from trueup.runner.cases import Case
from trueup.runner.exports import Exports
from trueup.runner.shared import Parcel
from trueup.runner.worker.session import Session
from trueup.runner.workers import Worker

_ROLES = ("inputs", "reference", "candidate", "precise")


def save_failure(root: Path, case: Case, evidence: Mapping[str, Any], worker: Worker) -> Path:
    """`worker` opens the values that are frozen, since the parent never unpickles them."""
    folder = root / _folder_name(case)
    folder.mkdir(parents=True, exist_ok=True)
    for role in _ROLES:
        path = folder / f"{role}.safetensors"
        path.unlink(missing_ok=True)  # or an earlier run's file would pass for this one's
        with suppress(WorkerError):
            if arrays := _arrays(evidence.get(role), "inputs" if role == "inputs" else "output", worker):
                files.save(path, arrays)
    return folder


def _arrays(value: Any, name: str, worker: Worker) -> dict[str, Array]:
    if isinstance(value, Parcel):
        value = worker.ask(Session.arrays_in, value, name)
    leaves = value.values() if isinstance(value, Exports) else value or {}
    return {key: leaf for key, leaf in leaves.items() if isinstance(leaf, Array)}


def _folder_name(case: Case) -> str:
    label = case.name if case.candidate == "candidate" else f"{case.name} {case.candidate}"
    label += f" {case.sample_id}" if case.sample_id else ""
    safe = re.sub(r"[^\w=,-]+", "-", label, flags=re.ASCII).strip("-")[:120]
    return safe if safe == label else f"{safe}-{hashlib.sha256(ascii(label).encode()).hexdigest()[:6]}"
