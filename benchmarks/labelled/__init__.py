"""A model-labelled set of right and wrong kernels, for measuring array standards.

Both sides of every pair are really computed. A label says what the candidate's code does, never what a
standard makes of it. A fault is left out of any dtype whose rounding would hide it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch

from . import attention, awkward, held_out_numerics, models, norms, pointwise, probes, products, reductions
from . import held_out as held_out_layers
from ._task import Draw, Task, Variant

FAMILIES = (products, attention, norms, pointwise, reductions, awkward, models, probes)
HELD_OUT = (held_out_layers, held_out_numerics)


@dataclass(frozen=True)
class Pair:
    name: str  # task/variant/dtype, or task/variant/output/dtype
    family: str
    right: bool
    dtype: torch.dtype  # of the output, which may not be that of the inputs in `name`
    reference: torch.Tensor
    candidate: torch.Tensor
    precise: torch.Tensor  # the reference run in float64 on the same rounded inputs
    nudged: Callable[[int], torch.Tensor]  # the n-th such run with float inputs scaled by 1 +/- 2**-16


def pairs(seed: int, held_out: bool = False) -> Iterator[Pair]:
    """Yield the main set, or only the held-out one, which no standard may be tuned on.

    Shapes, magnitudes and values follow the seed; names and labels do not.
    """
    for module in HELD_OUT if held_out else FAMILIES:
        family = module.__name__.rpartition(".")[2]
        for name, build in vars(module).items():
            for dtype in getattr(build, "input_dtypes", ()):
                yield from _pairs_of(build(Draw(f"{seed} {name} {dtype}", dtype)), name, family, dtype)


def _pairs_of(task: Task, name: str, family: str, dtype: torch.dtype) -> Iterator[Pair]:
    references, precise = task.run(task.reference), task.run_precise()
    for right, variants in ((True, task.right), (False, task.wrong)):
        for label, kernel in variants.items():
            variant = kernel if isinstance(kernel, Variant) else Variant(kernel)
            if variant.dtypes and dtype not in variant.dtypes:
                continue
            candidates = task.run(variant.kernel)
            for output in variant.outputs or references:
                parts = (name, label, output, str(dtype).removeprefix("torch."))
                yield Pair(
                    name="/".join(filter(None, parts)),
                    family=family,
                    right=right,
                    dtype=references[output].dtype,
                    reference=references[output],
                    candidate=candidates[output],
                    precise=precise[output],
                    nudged=partial(task.nudged, output),
                )
