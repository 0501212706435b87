"""One draw's outputs before the standard, with the second looks that a failure gets."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import structs

import trueup
from trueup.arrays.records import Output
from trueup.runner.precise import Values, float_bits
from trueup.runner.records import Status
from trueup.runner.verdict import Verdict, of_outputs

_NUDGES = (1, 2)
_NARROWED = "judged as float32, since the reference's float64 output is computed in less"


class Judge:
    def __init__(self, standard: Mapping[str, Any]) -> None:
        self._standard = standard

    def outputs(self, reference: Values, candidate: Values, **more: Any) -> tuple[Output, ...]:
        return trueup.diff(reference, candidate, same_dtype=True, **more, **self._standard).outputs

    def verdict(
        self,
        reference: Values,
        candidate: Values,
        precise: Values | None,
        nudged_run: Callable[[int], Values | None],
    ) -> Verdict:
        verdict = of_outputs(self.outputs(reference, candidate, precise=precise))
        failed = [
            output.name for output in verdict.outputs if not output.passed and output.standard == "auto"
        ]
        if verdict.status is not Status.ACCURACY or not (precise and failed):
            return verdict

        narrow = [name for name in failed if _only_nominally_float64(reference[name], precise[name])]
        if narrow:
            reference, candidate = _narrowed(reference, narrow), _narrowed(candidate, narrow)
        nudged = [run for nudge in _NUDGES if (run := nudged_run(nudge))]
        outputs = self.outputs(reference, candidate, precise=precise, nudged=nudged)
        return of_outputs(tuple(_noted(output) if output.name in narrow else output for output in outputs))


def _only_nominally_float64(reference: Any, precise: Any) -> bool:
    """As when a float32 sum is returned as a Python float: widening the inputs changes the answer."""
    return float_bits(reference) == float_bits(precise) == 64 and not trueup.diff(precise, reference).passed


def _narrowed(values: Values, names: list[str]) -> Values:
    with np.errstate(over="ignore"):
        return values | {
            name: values[name].stored().astype("c8" if values[name].dtype.kind == "complex" else "f4")
            for name in names
        }


def _noted(output: Output) -> Output:
    return structs.replace(output, notes=(*output.notes, _NARROWED))
