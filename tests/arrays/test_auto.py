"""The default standard passes rounding and fails faults, with no tolerance given."""

import ml_dtypes
import numpy as np
import pytest

import trueup
from benchmarks.labelled import pairs
from trueup.arrays.array import Array
from trueup.arrays.dtypes import DTYPES

BF16 = ml_dtypes.bfloat16


def judged(*sides, **options):
    (output,) = trueup.diff(*sides, **options).outputs
    return output


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def noisy(exact, relative, dtype=np.float32, seed=1):
    return (exact + relative * exact.std() * normal(*exact.shape, seed=seed)).astype(dtype)


@pytest.mark.parametrize("held_out", [False, True])
def test_the_labelled_kernels_are_judged_as_labelled(held_out):
    labelled = list(pairs(5, held_out))
    two = [trueup.diff(pair.reference, pair.candidate).passed == pair.right for pair in labelled]
    three = [trueup.diff(p.reference, p.candidate, precise=p.precise).passed == p.right for p in labelled]
    assert np.mean(two) > 0.95
    assert np.mean(three) > 0.97


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, BF16, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(), (5,), (3000,), (40, 50), (700, 2), (3, 4, 5, 6)])
@pytest.mark.parametrize("scale", [1e-3, 100.0])
def test_rounding_passes_and_zeros_fail_at_any_scale(dtype, shape, scale):
    exact = np.asarray(normal(*shape) * scale)
    reference = exact.astype(dtype)
    assert judged(
        reference, np.asarray(exact * (1 + float(ml_dtypes.finfo(dtype).eps) / 4)).astype(dtype)
    ).passed
    assert not judged(reference, np.zeros_like(reference)).passed


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
def test_every_dtype_passes_itself_and_fails_one_wrong_element(dtype):
    if dtype.bits <= 16:
        codes = np.arange(2**dtype.bits).astype(f"u{dtype.storage.itemsize}").view(dtype.storage)
        values = dtype.table[: len(codes)]
        stored = np.resize(codes[(values >= 0) & (values <= 8) & ((values >= 0.25) | dtype.is_whole)], 300)
    else:
        parts = np.arange(600 if dtype.kind == "complex" else 300) % 7
        stored = parts.astype(dtype.component.storage).view(dtype.storage)
    sizes = np.abs(dtype.values(stored))
    wrong = stored.copy()
    wrong[sizes.argmin()] = stored[sizes.argmax()]
    assert judged(Array(stored, dtype), Array(stored.copy(), dtype)).passed
    assert [element.index for element in judged(Array(stored, dtype), Array(wrong, dtype)).worst] == [
        (sizes.argmin(),)
    ]
    assert not judged(Array(stored, dtype), Array(wrong, dtype)).passed


@pytest.mark.parametrize("fill", [-np.inf, -1e9, -1e4, 1e30, 0.0])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.999])
def test_masks_neither_hide_nor_dilute_a_fault(fill, share):
    exact = normal(600, 500)
    masked = np.random.default_rng(2).random(exact.shape) < share
    reference, right, wrong = (
        np.where(masked, fill, noisy(exact, noise)).astype("f4") for noise in (0, 3e-7, 1e-4)
    )
    assert judged(reference, right).passed
    assert not judged(reference, wrong).passed


def test_a_short_vector_may_hold_a_value_that_cancelled():
    reference = np.array([1.2, -0.9, 0.02, 0.7, -1.5], np.float32)
    assert judged(reference, reference + np.float32([0, 0, 2e-6, 0, 0])).passed


def test_a_small_row_is_held_to_its_own_scale():
    reference = normal(64, 256).astype(np.float32)
    reference[9] *= 1e-6
    candidate = reference.copy()
    candidate[9, 100] = 0
    assert [element.index for element in judged(reference, candidate).worst] == [(9, 100)]


def test_nan_and_infinity_are_matched_by_place_and_sign():
    reference = np.array([1, np.nan, np.inf, -np.inf], np.float32)
    assert judged(reference, reference.copy()).passed
    for at, value in [(0, np.nan), (1, 1), (2, -np.inf), (3, np.nan), (2, 3e38)]:
        candidate = reference.copy()
        candidate[at] = value
        output = judged(reference, candidate)
        assert (output.reason, [element.index for element in output.worst]) == ("nan_inf_mismatch", [(at,)])
    assert judged(reference, reference, equal_nan=False).reason == "nan_inf_mismatch"


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_pass_that_proves_little_says_so(value):
    assert "proves little" in judged(np.full(9, value), np.full(9, value)).notes[0]


def test_the_margin_is_the_share_of_the_limit_used():
    exact = normal(100, 100)
    half = judged(exact.astype(np.float32), noisy(exact, 1e-5))
    assert judged(exact.astype(np.float32), noisy(exact, 0.99e-5 / half.margin)).passed
    assert not judged(exact.astype(np.float32), noisy(exact, 1.01e-5 / half.margin)).passed


def test_a_declared_precision_admits_its_own_noise_and_no_more():
    exact = normal(100, 100)
    reference, tf32, bf16 = (noisy(exact, noise) for noise in (0, 3e-4, 3e-3))
    assert "precision=tf32" in judged(reference, tf32).hint
    assert judged(reference, tf32, precision="TF32").passed
    assert not judged(reference, bf16, precision="tf32").passed
    assert judged(reference, bf16, precision="bf16").passed
    with pytest.raises(trueup.InputError, match="unknown precision"):
        judged(reference, tf32, precision="int8")


def test_truncation_fails_but_a_rounded_constant_passes():
    exact = normal(100, 100).astype(np.float32)
    cut = (exact.view(np.uint32) >> 16).astype(np.uint16).view(BF16)
    assert judged(exact.astype(BF16), cut).reason == "truncated"
    assert judged(exact.astype(BF16), (exact * (1 - 2.0**-8.5)).astype(BF16)).passed


def test_a_count_that_is_off_by_one_fails():
    assert judged(np.float32(300_000), np.float32(300_001)).reason == "whole_number_mismatch"


def test_one_row_a_few_per_cent_off_fails():
    exact = normal(200, 300)
    candidate = noisy(exact, 4e-3, BF16)
    assert judged(exact.astype(BF16), candidate).passed
    candidate[17] = exact[17] * 1.04
    assert judged(exact.astype(BF16), candidate).reason == "line_factor"


def test_small_values_lost_beside_exact_ones_fail():
    exact = normal(100, 100)
    flushed = np.where(np.abs(exact) < 0.01, 0, exact)
    assert judged(exact.astype(BF16), flushed.astype(BF16)).reason == "small_values_wrong"


@pytest.mark.parametrize(
    "dtype", [BF16, np.float16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn]
)
def test_a_wider_reference_passes_its_own_rounding(dtype):
    reference = normal(100, 100).astype(np.float32)
    assert judged(reference, reference.astype(dtype)).passed
    assert not judged(reference, (reference * 1.3).astype(dtype)).passed
    assert judged(reference, reference.astype(dtype), same_dtype=True).reason == "dtype_mismatch"
    assert judged(reference.astype(dtype), reference).reason == "dtype_mismatch"


class TestWithAPreciseRun:
    exact = normal(100, 100)

    def test_a_candidate_may_be_as_poor_as_the_reference(self):
        reference, right, wrong = (
            noisy(self.exact, noise, seed=seed) for seed, noise in enumerate((3e-4, 4e-4, 3e-3), 1)
        )
        assert not judged(reference, right).passed
        assert judged(reference, right, precise=self.exact).passed
        assert not judged(reference, wrong, precise=self.exact).passed

    @pytest.mark.parametrize("other", [3 * exact, 1.01 * exact, normal(100, 100, seed=9), 0 * exact])
    def test_a_run_that_computes_something_else_is_discarded(self, other):
        reference = self.exact.astype(np.float32)
        assert "precise run was not used" in judged(reference, reference, precise=other).notes[0]
        for candidate in (other, 0 * other, 1.001 * reference):
            assert not judged(reference, candidate.astype(np.float32), precise=other).passed

    @pytest.mark.parametrize("noise", [1e-3, 0.1, 0.5, 3, 1000])
    def test_widened_limits_never_admit_zeros(self, noise):
        reference = noisy(self.exact, noise)
        assert not judged(reference, 0 * reference, precise=self.exact).passed

    def test_a_fill_that_follows_the_dtype_widens_nothing(self):
        precise, reference, wrong = self.exact.copy(), noisy(self.exact, 0), noisy(self.exact, 1e-3)
        for side in (precise, reference, wrong):
            side[3, 4] = np.finfo(side.dtype).min
        assert judged(reference, reference, precise=precise).passed
        assert not judged(reference, wrong, precise=precise).passed

    def test_either_answer_will_do_where_only_the_reference_overflows(self):
        reference = self.exact.astype(np.float16)
        overflowed = reference.copy()
        overflowed[0, 0] = np.inf
        assert judged(overflowed, reference, precise=self.exact).passed
        assert judged(overflowed, overflowed, precise=self.exact).passed
        assert not judged(reference, overflowed, precise=self.exact).passed

    def test_integers_may_follow_it_at_ties(self):
        reference = np.arange(500)
        precise = np.where(reference == 7, 8, reference)
        assert judged(reference, precise, precise=precise).passed
        assert not judged(reference, np.where(reference == 9, 8, reference), precise=precise).passed

    def nudged(self, amplification):
        return [noisy(self.exact, amplification * 2.0**-16, np.float64, seed) for seed in (7, 8)]

    def test_an_ill_conditioned_task_is_undecided(self):
        sides = noisy(self.exact, 0), noisy(self.exact, 1e-4)
        assert trueup.diff(*sides, precise=self.exact, nudged=self.nudged(100)).exit_status == 2
        assert trueup.diff(*sides, precise=self.exact, nudged=self.nudged(1)).exit_status == 1

    def test_an_answer_that_is_all_rounding_noise_is_undecided(self):
        exact = self.exact * 1e-15
        reference, noise, wrong = (
            noisy(exact, size, seed=seed) for seed, size in enumerate((1e8, 2e8, 1e11), 1)
        )
        assert trueup.diff(reference, noise, precise=exact, nudged=[exact]).exit_status == 2
        for candidate in (wrong, 0 * noise):
            assert trueup.diff(reference, candidate, precise=exact, nudged=[exact]).exit_status == 1

    def test_one_bad_element_is_never_excused(self):
        reference, candidate = noisy(self.exact, 0), noisy(self.exact, 1e-7)
        candidate[5, 5] += 2e-3
        assert (
            trueup.diff(reference, candidate, precise=self.exact, nudged=self.nudged(1000)).exit_status == 1
        )
