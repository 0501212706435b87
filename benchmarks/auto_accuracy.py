"""How often `auto` and its peers agree with the model-labelled kernels.

python -m benchmarks.auto_accuracy [SEED...]
"""

import sys
from collections import Counter

import torch

import trueup
from benchmarks.labelled import pairs


def assert_close(pair):
    try:
        torch.testing.assert_close(pair.candidate, pair.reference, equal_nan=True)
    except AssertionError:
        return False
    return True


def allclose(pair):
    wide = torch.complex128 if pair.candidate.is_complex() else torch.float64
    return torch.allclose(pair.candidate.to(wide), pair.reference.to(wide), 1e-2, 1e-2, equal_nan=True)


JUDGES = {
    "auto, two arrays": lambda pair: trueup.diff(pair.reference, pair.candidate).passed,
    "auto, precise run": lambda pair: (
        trueup.diff(pair.reference, pair.candidate, precise=pair.precise).passed
    ),
    "torch.testing.assert_close": assert_close,
    "allclose at 1e-2": allclose,
}


def measure(seeds, held_out):
    totals, mistakes, missed = Counter(), Counter(), Counter()
    for pair in (pair for seed in seeds for pair in pairs(seed, held_out)):
        totals[pair.right] += 1
        for name, judge in JUDGES.items():
            if judge(pair) != pair.right:
                mistakes[name, pair.right] += 1
                missed[name, "right, failed" if pair.right else "wrong, passed", pair.name] += (
                    name.startswith("auto")
                )
    print(f"\n{'second' if held_out else 'first'} set: {totals[True]} right and {totals[False]} wrong pairs")
    for name in JUDGES:
        failed, passed = mistakes[name, True], mistakes[name, False]
        correct = 1 - (failed + passed) / totals.total()
        print(f"  {name:28}{correct:7.1%} correct; {failed} right ones failed, {passed} wrong ones passed")
    for key, count in sorted((+missed).items()):
        print(f"    {count}x", *key, sep="  ")


if __name__ == "__main__":
    for held_out in (False, True):
        measure([int(seed) for seed in sys.argv[1:]] or range(10, 14), held_out)
