"""`trueup.diff`: pair the outputs of two sides by name, and judge each pair."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import structs

from trueup.arrays.adopt import is_plain
from trueup.arrays.array import Array
from trueup.arrays.choice import Choice, choose
from trueup.arrays.dtypes import dtype_of
from trueup.arrays.nested import LONE_NAME
from trueup.arrays.output import judge_output
from trueup.arrays.pairing import Pairing
from trueup.arrays.records import Diagnosis, DiffResult, Output
from trueup.arrays.rule import Rule
from trueup.arrays.scans.operands import TILE
from trueup.arrays.scans.threads import share_out
from trueup.errors import InputError

MOST_WORST = 100

_HASHABLE = frozenset((bool, int, float, str, type(None)))


def diff(
    reference: Any,
    candidate: Any,
    standard: Any = "auto",
    precise: Any = None,
    third: Any = None,
    *,
    worst: int = 5,
    same_dtype: bool = False,
    nudged: Sequence[Any] | None = None,
    rules: Sequence[Rule] = (),
    **options: Any,
) -> DiffResult:
    """Judge `candidate` against `reference`.

    A side is an array, a tensor or a number; any nesting of them in tuples, lists, dicts and dataclasses; or
    the path of a file or folder.

    Args:
        standard: a name, a function, or a dict from output names or dtypes to either.
        precise: a higher-precision run of the reference, which `auto` holds both sides against.
        third: a trusted implementation's output, for `cross_check`.
        worst: how many bad elements to list for each output, up to 100.
        same_dtype: refuse even a reference that is only wider than the candidate.
        nudged: precise runs on inputs moved by 2**-16, by which `auto` tells an ill-conditioned task.
        rules: standards and options by output, ahead of `standard` and `options`.
        options: the standard's own. `rtol` and `atol` alone select `torch_assert_close`.
    """
    choice = check_options(standard, worst=worst, rules=rules, **options)
    outputs = Pairing(reference, candidate, precise, third, nudged or ())

    def judge(name: str) -> Output:
        if name not in outputs.references or name not in outputs.candidates:
            return _one_sided(name, name in outputs.references, choice)
        if is_plain(outputs.references[name]) or is_plain(outputs.candidates[name]):
            return _plain(name, outputs.references[name], outputs.candidates[name])
        try:
            sides = outputs.sides(name)
            return judge_output(
                name, sides, choice.for_output(name, sides.candidate.dtype), same_dtype, worst
            )
        except InputError as error:
            if name == LONE_NAME:
                raise
            raise type(error)(f"{name}: {error}") from None

    names = outputs.names()
    if len(names) == 1:
        return DiffResult(outputs=(judge(names[0]),), notes=outputs.notes)
    # Middling arrays go one to a thread. Large ones fill the threads alone; small ones would fight for the GIL.
    middling = [name for name in names if TILE // 4 < _size(outputs.candidates.get(name)) <= 8 * TILE]
    judged = dict(zip(middling, share_out(judge, middling), strict=True))
    verdicts = [judged.get(name) or judge(name) for name in names]
    return DiffResult(
        outputs=tuple(_with_first_divergence(verdicts) if outputs.named else verdicts), notes=outputs.notes
    )


def check_options(
    standard: Any = "auto", *, worst: int = 5, rules: Sequence[Rule] = (), **options: Any
) -> Choice:
    """Raises `InputError` for what `diff` would refuse whatever the arrays."""
    if not (isinstance(worst, int) and 0 <= worst <= MOST_WORST):
        raise InputError(f"worst must be a whole number from 0 to {MOST_WORST}, not {worst!r}")
    if isinstance(standard, str) and not rules and _HASHABLE.issuperset(map(type, options.values())):
        return _remembered_choice(standard, **options)
    return choose(standard, rules, options)


def warm_up(reference_dtype: Any, candidate_dtype: Any, precise: bool) -> None:
    """Load or compile the scans that `auto` needs for these types."""
    reference, candidate = (
        Array(np.ones(1, dtype.storage), dtype) for dtype in map(dtype_of, (reference_dtype, candidate_dtype))
    )
    wide = {"float": "float64", "complex": "complex128"}.get(reference.dtype.kind)
    diff(reference, candidate, precise=np.asarray(reference).astype(wide) if precise and wide else None)


@lru_cache(64, typed=True)
def _remembered_choice(standard: str, **options: Any) -> Choice:
    return choose(standard, (), options)


def _size(leaf: Any) -> int:
    size = leaf.numel() if hasattr(leaf, "numel") else getattr(leaf, "size", TILE)
    return size if isinstance(size, int) else TILE


def _one_sided(name: str, in_reference: bool, choice: Choice) -> Output:
    reason, lacking = ("missing_output", "candidate") if in_reference else ("extra_output", "reference")
    return Output(
        name=name, standard=choice.default.name, reason=reason, message=f"the {lacking} has no such output"
    )


def _plain(name: str, reference: Any, candidate: Any) -> Output:
    if type(reference) is type(candidate) and reference == candidate:
        return Output(name=name, standard="equal")
    first, second = (repr(side)[:80] if is_plain(side) else "an array" for side in (reference, candidate))
    reason = "value_mismatch" if type(reference) is type(candidate) else "dtype_mismatch"
    return Output(
        name=name, standard="equal", reason=reason, message=f"it is {second}, the reference's is {first}"
    )


def _with_first_divergence(outputs: list[Output]) -> list[Output]:
    """Among dumps of layers, which files list in natural order, the first wrong one is where to look."""
    for at, output in enumerate(outputs):
        if not output.passed and output.shape is not None:
            before = (
                f"{outputs[at - 1].name} still matches" if at and outputs[at - 1].passed else "start here"
            )
            first = Diagnosis(
                "first_divergence", f"{output.name} is the first output that diverges; {before}"
            )
            outputs[at] = structs.replace(output, diagnosis=(first, *output.diagnosis))
            break
    return outputs
