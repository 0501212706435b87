"""`trueup.diff`: pair the outputs of two sides by name, and judge each pair."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from msgspec import structs

from trueup.arrays.adopt import is_plain
from trueup.arrays.array import Array
from trueup.arrays.choice import Choice, choose
from trueup.arrays.dtypes import dtype_of
from trueup.arrays.nested import LONE_NAME
from trueup.arrays.output import judge_output
from trueup.arrays.pairing import Pairing, lone_pair
from trueup.arrays.records import Diagnosis, DiffResult, Output
from trueup.arrays.rule import DEFAULT_WORST, Rule
from trueup.arrays.scans.threads import free_threads, share_out
from trueup.arrays.scans.tiling import TILE
from trueup.errors import InputError

MOST_WORST = 100

_HASHABLE = frozenset((bool, int, float, str, type(None)))
_DEFAULT_CHOICE = Choice(())


def diff(
    reference: Any,
    candidate: Any,
    standard: Any = "auto",
    precise: Any = None,
    third: Any = None,
    *,
    worst: int = DEFAULT_WORST,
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
    if rules or options or standard != "auto" or worst != DEFAULT_WORST:
        choice = check_options(standard, worst=worst, rules=rules, **options)
    else:
        choice = _DEFAULT_CHOICE
    if precise is None and third is None and (sides := lone_pair(reference, candidate)):
        return DiffResult(outputs=(judge_output(LONE_NAME, sides, choice, same_dtype, worst),))
    pairing = Pairing(reference, candidate, precise, third, nudged or ())
    judge = partial(_judge_leaf, pairing, choice, same_dtype, worst)
    names = pairing.names()
    # Large arrays fill the threads by themselves, and small ones would only fight for the GIL.
    sizes = [_size(pairing.candidates.get(name)) for name in names]
    large = max(2 * TILE, sum(sizes) // (4 * free_threads()))
    middling = [name for name, size in zip(names, sizes, strict=True) if TILE // 4 < size <= large]
    judged = dict(zip(middling, share_out(judge, middling), strict=True))
    outputs = [judged.get(name) or judge(name) for name in names]
    if pairing.named and len(outputs) > 1:
        _mark_first_divergence(outputs)
    return DiffResult(outputs=tuple(outputs), notes=pairing.notes)


def check_options(
    standard: Any = "auto", *, worst: int = DEFAULT_WORST, rules: Sequence[Rule] = (), **options: Any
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
    wide = np.asarray(reference).astype(reference.dtype.widest.storage)
    diff(reference, candidate, precise=wide if precise and not reference.dtype.is_whole else None)


@lru_cache(64, typed=True)
def _remembered_choice(standard: str, **options: Any) -> Choice:
    return choose(standard, (), options)


def _judge_leaf(pairing: Pairing, choice: Choice, same_dtype: bool, worst: int, name: str) -> Output:
    if name not in pairing.references or name not in pairing.candidates:
        return _one_sided(name, name in pairing.references, choice)
    if is_plain(pairing.references[name]) or is_plain(pairing.candidates[name]):
        return _plain(name, pairing.references[name], pairing.candidates[name])
    try:
        return judge_output(name, pairing.sides(name), choice, same_dtype, worst)
    except InputError as error:
        if name == LONE_NAME:
            raise
        raise type(error)(f"{name}: {error}") from None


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


def _mark_first_divergence(outputs: list[Output]) -> None:
    """Among dumps of layers, which files list in natural order, the first wrong one is where to look."""
    for at, output in enumerate(outputs):
        if not output.passed and output.shape is not None:
            message = f"{output.name} is the first output that diverges"
            if at and outputs[at - 1].passed:
                message += f"; {outputs[at - 1].name} still matches"
            diagnosis = (Diagnosis("first_divergence", message), *output.diagnosis)
            outputs[at] = structs.replace(output, diagnosis=diagnosis)
            return
