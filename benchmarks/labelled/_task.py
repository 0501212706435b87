"""How a task is declared: its inputs, its reference, and its right and wrong variants."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

F64, F32, F16, BF16 = torch.float64, torch.float32, torch.float16, torch.bfloat16
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
USUAL = (F32, F16, BF16)


def task(*dtypes):
    """Mark a function from a Draw to a Task, to be built once for each input dtype."""

    def mark(build):
        build.input_dtypes = dtypes or USUAL
        return build

    return mark


class Draw:
    """Seeded shapes, magnitudes and values."""

    def __init__(self, seed, dtype):
        self.dtype = dtype
        self.random = random.Random(seed)
        self.generator = torch.Generator().manual_seed(self.random.getrandbits(63))

    def size(self, low, high):
        return self.random.randint(low, high)

    def ragged(self, low, high, tile=32):
        """A size that leaves a partial last tile."""
        return self.size(low // tile, high // tile) * tile + self.size(tile // 8, tile // 2)

    def magnitude(self, low, high):
        return low * (high / low) ** self.random.random()

    def normal(self, *shape, scale=1.0, mean=0.0):
        return (torch.randn(shape, generator=self.generator, dtype=F64) * scale + mean).to(self.dtype)

    def uniform(self, *shape, low=0.0, high=1.0):
        return (torch.rand(shape, generator=self.generator, dtype=F64) * (high - low) + low).to(self.dtype)

    def integers(self, low, high, *shape):
        return torch.randint(low, high, shape, generator=self.generator)

    def chance(self, probability, *shape):
        return torch.rand(shape, generator=self.generator) < probability

    def decades(self, low, high, *shape):
        """Float64 factors spread evenly over powers of ten."""
        return 10 ** (torch.rand(shape, generator=self.generator, dtype=F64) * (high - low) + low)


@dataclass(frozen=True)
class Variant:
    kernel: Callable
    dtypes: tuple = ()
    outputs: tuple = ()


def only(kernel, *dtypes, outputs=()):
    """Keep a variant to the input dtypes and the named outputs for which its label holds."""
    return Variant(kernel, dtypes, outputs)


@dataclass
class Task:
    inputs: tuple
    reference: Callable
    right: dict
    wrong: dict
    _nudged_runs: dict = field(default_factory=dict)

    def run(self, kernel):
        return _by_name(kernel(*self.inputs))

    def run_precise(self, change=lambda x: x):
        widened = (change(x.to(F64)) if x.is_floating_point() else x for x in self.inputs)
        return _by_name(self.reference(*widened))

    def nudged(self, output, run):
        generator = torch.Generator().manual_seed(run)

        def nudge(x):
            signs = torch.randint(2, x.shape, generator=generator).to(F64) * 2 - 1
            return x * (1 + signs * 2**-16)

        if run not in self._nudged_runs:
            self._nudged_runs[run] = self.run_precise(nudge)
        return self._nudged_runs[run][output]


def _by_name(result):
    outputs = result if isinstance(result, dict) else {"": result}
    return {name: output.detach() for name, output in outputs.items()}
