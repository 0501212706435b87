"""`assert_close` for test suites, with the arguments of `torch.testing.assert_close`."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from trueup.arrays.adopt import is_plain
from trueup.arrays.judge import diff
from trueup.arrays.nested import LONE_NAME, leaves
from trueup.result import Result

__all__ = ["assert_close"]

Leaves = dict[str, Any]


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool | None = None,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
    precise: Any = None,
    standard: Any = "auto",
    precision: Any = None,
    **options: Any,
) -> None:
    """Raise AssertionError, with the evidence, unless `actual` is right where `expected` is the reference.

    Without `rtol` and `atol` the `auto` standard sets the limits; with them, torch's rule applies. Keywords
    up to `msg` mean what they do in torch, so NaN fails unless `equal_nan` is true. `precise`, `standard`,
    `precision` and any other options are those of `trueup.diff`.
    """
    __tracebackhide__ = True
    checks = check_device, check_dtype, check_layout, check_stride
    if type(actual) is type(expected) and (
        type(actual) is np.ndarray or (_is_tensor(actual) and not (actual.is_nested or expected.is_nested))
    ):  # the usual call, which needs no flattening
        candidate, reference = actual, expected
        problems = [
            f"{LONE_NAME}: {difference}" for difference in _tensor_differences(actual, expected, *checks)
        ]
    else:
        candidate, reference, sequence = _flattened(actual, expected)
        if candidate.keys() == reference.keys() and _only_none(candidate) and _only_none(reference):
            return  # as with two absent gradients, which `diff` would call no outputs
        narrow = standard == "auto" and rtol is None
        problems = _align_leaves(candidate, reference, checks, allow_subclasses, narrow)
        precise = None if precise is None else leaves(_with_sequences_as(sequence, precise))

    if standard == "auto":
        equal_nan = bool(equal_nan)  # any other standard keeps its own default
    given = {"rtol": rtol, "atol": atol, "equal_nan": equal_nan, "precision": precision}
    options |= {key: value for key, value in given.items() if value is not None}
    if not check_dtype:
        options["check_dtype"] = False
    result = diff(reference, candidate, standard, precise, same_dtype=check_dtype, **options)
    if problems or not result.passed:
        message = "\n".join(problems if result.passed else [*problems, failure_text(result)])
        raise AssertionError(message if msg is None else msg(message) if callable(msg) else msg)


def failure_text(result: Result) -> str:
    """The report with its verdict first, since a test runner's summary shows only one line."""
    details, _, verdict = str(result).rstrip().rpartition("\n\n")
    return f"{verdict.removeprefix('FAILED: ')}\n\n{details}".rstrip()


def _align_leaves(
    candidate: Leaves, reference: Leaves, checks: tuple[bool, ...], allow_subclasses: bool, narrow: bool
) -> list[str]:
    """Give paired numbers one type, and list the differences that `diff` would not see."""
    problems = []
    if (
        len(candidate) == len(reference) == 1 and candidate.keys() != reference.keys()
    ):  # `diff` may pair these
        problems.append(
            f"the structures differ: there is {min(candidate)}, but {min(reference)} was expected"
        )
    for name in filter(reference.__contains__, candidate):
        pair = candidate[name], reference[name]
        if not allow_subclasses and type(pair[0]) is not type(pair[1]) and not all(map(_is_numbers, pair)):
            raise TypeError(f"{name}: the types differ: {type(pair[0])} and {type(pair[1])}")
        problems += (f"{name}: {difference}" for difference in _tensor_differences(*pair, *checks))
        if all(map(_is_numbers, pair)):
            candidate[name], reference[name] = _in_one_width(*pair, narrow=narrow)
    return problems


def _flattened(actual: Any, expected: Any) -> tuple[Leaves, Leaves, type]:
    """Both sides' leaves, and the type that their sequences took: to torch, all sequences are alike.

    A list of numbers is one array, while a tuple's items stand apart, which suits lists of mixed numbers.
    """
    readings = []
    for sequence in (list, tuple):
        candidate, reference = (leaves(_with_sequences_as(sequence, side)) for side in (actual, expected))
        readings.append((candidate, reference, sequence))
        if candidate.keys() == reference.keys():
            return readings[-1]
    return readings[0]


def _with_sequences_as(sequence: type, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_sequences_as(sequence, item) for key, item in value.items()}
    if _is_tensor(value) and value.is_nested:
        return sequence(value.unbind())
    if isinstance(value, Sequence) and not (is_plain(value) or isinstance(value, memoryview)):
        return sequence(_with_sequences_as(sequence, item) for item in value)
    return value


def _tensor_differences(
    actual: Any, expected: Any, device: bool, dtype: bool, layout: bool, stride: bool
) -> Iterator[str]:
    """Differences that adopting the arrays would erase."""
    if _is_tensor(actual) and _is_tensor(expected):
        checks: dict[str, Any] = {"device": device, "layout": layout, "is_quantized": True}
        checks["dtype"] = dtype and actual.is_quantized
        found = {name: (getattr(actual, name), getattr(expected, name)) for name in checks if checks[name]}
        if actual.is_quantized and expected.is_quantized:
            found["qscheme"] = actual.qscheme(), expected.qscheme()
        if stride and actual.layout == expected.layout == sys.modules["torch"].strided:
            found["stride"] = actual.stride(), expected.stride()
    elif stride and isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        found = {
            "stride": tuple(tuple(n // side.itemsize for n in side.strides) for side in (actual, expected))
        }
    else:
        return
    for name, (ours, theirs) in found.items():
        if ours != theirs:
            yield f"{name} is {ours}, but {theirs} was expected"


def _in_one_width(actual: Any, expected: Any, *, narrow: bool) -> tuple[Any, Any]:
    """Numbers or lists of them, in one type if of one kind: as in torch, their widths may differ."""
    pair = np.asarray(actual), np.asarray(expected)
    if narrow and {side.dtype.kind for side in pair} in ({"f"}, {"c"}):
        with np.errstate(over="ignore"):
            dtype = min(map(_origin, (actual, expected)), key=lambda dtype: dtype.itemsize)
            cast = pair[0].astype(dtype), pair[1].astype(dtype)
        if all(np.array_equal(np.isinf(new), np.isinf(old)) for new, old in zip(cast, pair, strict=True)):
            return cast
    return pair[0].tolist(), pair[1].tolist()


def _origin(numbers: Any) -> np.dtype[Any]:
    """The type that numbers were computed in. `item()` and `tolist()` widen float32, but its digits show."""
    values = np.asarray(numbers)
    if values.dtype != np.float64 or isinstance(numbers, np.generic):
        return values.dtype
    finite = values[np.isfinite(values)]
    is_round = (finite == finite.round()) | (finite == finite.astype(np.float16))
    is_float32 = (finite == finite.astype(np.float32)).all() and not is_round.all()
    return np.dtype(np.float32) if is_float32 else values.dtype


def _only_none(side: Leaves) -> bool:
    return bool(side) and all(leaf is None for leaf in side.values())


def _is_numbers(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_ | list)


def _is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)
