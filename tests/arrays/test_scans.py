"""The compiled scans agree with plain float64 arithmetic, whatever the layout or the number of threads."""

import multiprocessing
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import trueup
from benchmarks import peers
from trueup.arrays.adopt import as_array
from trueup.arrays.scans import quantiles
from trueup.arrays.scans.tiling import TILE
from trueup.arrays.standards.profile import profile

FLOATS = (np.float64, np.float32, np.float16, ml_dtypes.bfloat16)
SIZES = (1, 7, 100, 2047, 2049, 5000, TILE + 3)


def judged(*sides, **options):
    (output,) = trueup.diff(*sides, **options).outputs
    return output


def awkward_pair(seed, dtype, specials=True):
    """Values over a wide range, errors around the usual limits, and now and then NaN, infinity and zeros."""
    rng = np.random.default_rng(seed)
    size, limits = SIZES[seed % len(SIZES)], ml_dtypes.finfo(dtype)
    exponent = rng.choice([0, 0, max(limits.minexp, -900), min(limits.maxexp, 900) - 4])
    reference = rng.standard_normal(size) * 2.0 ** (exponent + rng.integers(-8, 2, size))
    noisy = rng.random(size) < rng.choice([0, 0.001, 0.1, 1])
    candidate = reference * (1 + noisy * rng.standard_normal(size) * 10.0 ** rng.integers(-8, 0))
    for special in rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], rng.integers(3) * specials):
        places = rng.integers(size, size=1 + size // 50)
        for side in [(reference, candidate), (reference, candidate), (reference,), (candidate,)][
            rng.integers(4)
        ]:
            side[places] = special
    return reference.astype(dtype), candidate.astype(dtype)


def assert_same(output, expected):
    passed, metrics = expected
    assert output.passed == passed
    for name, value in metrics.items():
        assert output.metrics[name] == (None if value is None else pytest.approx(value, rel=1e-5, abs=0)), (
            name
        )


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_tolerance_counts_exactly_as_float64_does(dtype):
    for seed in range(80):
        reference, candidate = awkward_pair(seed, dtype)
        options = {"rtol": [0, 1e-6, 2.0**-7, 0.016][seed % 4], "atol": [0, 1e-5, 2.0**-10][seed % 3]}
        with np.errstate(all="ignore"):
            expected = peers.numpy_allclose(reference, candidate, **options)
        assert_same(judged(reference, candidate, "numpy_allclose", **options), expected)


@pytest.mark.parametrize(
    "standard",
    "isclose binary_equal cosine requant stat_rel_err mix_tolerance accordo torch_assert_close "  # noqa: SIM905
    "numpy_max_ulp polygraphy_simple".split(),
)
def test_each_standard_agrees_with_its_plain_version(standard):
    verdicts = set()
    for seed in range(70):
        reference, candidate = awkward_pair(seed, np.float32)
        expected = getattr(peers, standard)(reference, candidate)
        assert_same(judged(reference, candidate, standard), expected)
        verdicts.add(bool(expected[0]))
    assert verdicts == {True, False}


def test_cross_check_agrees_with_its_plain_version():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        reference = rng.standard_normal(SIZES[2 + seed % 5]) * 10.0 ** -(seed % 4)
        candidate, third = (
            (reference * rng.normal(1, noise, reference.size)).astype("f4")
            for noise in (2e-4 * (1 + seed % 3), 3e-4)
        )
        expected = peers.cross_check(reference, candidate, third)
        assert_same(judged(reference, candidate, "cross_check", third=third), expected)


@pytest.mark.parametrize("scale", [1.0, 1e-41, 1e37])
def test_errors_one_step_either_side_of_the_limit_are_told_apart(scale):
    reference = (np.random.default_rng(0).uniform(1, 2, 3000) * scale).astype(np.float32)
    at_limit = (reference.astype(np.float64) * 1.3).astype(np.float32)
    for candidate in (at_limit, np.nextafter(at_limit, 0), np.nextafter(at_limit, np.inf)):
        for part in (slice(None), *(slice(at, at + 1) for at in range(30))):
            sides = reference[part], candidate[part]
            assert_same(judged(*sides, "numpy_allclose", rtol=0.3), peers.numpy_allclose(*sides, rtol=0.3))


def test_a_difference_that_overflows_float32_is_no_clash():
    reference = np.full(100, 3e38, np.float32)
    assert judged(reference, -reference, rtol=2.0, atol=0).passed
    assert judged(reference, -reference, rtol=1.9, atol=0).metrics["max_abs_error"] == pytest.approx(6e38)
    assert judged(reference, -reference).reason == "element_error"


@pytest.mark.parametrize(
    ("first", "second"),
    [("i8", "i8"), ("u8", "u8"), ("u8", "i8"), ("i4", "i4"), ("u1", "i1"), ("u4", "i2"), ("i8", "i1")],
)
def test_integers_are_subtracted_exactly(first, second):
    ends = [
        [
            int(end) + step
            for end, step in ((limits.min, 0), (limits.min, 1), (0, 0), (limits.max, -1), (limits.max, 0))
        ]
        for limits in map(np.iinfo, (first, second))
    ]
    for r in ends[0]:
        for c in ends[1]:
            output = judged(np.array([r], first), np.array([c], second), "numpy_allclose", rtol=0, atol=1)
            assert output.passed == (abs(c - r) <= 1)
            assert output.metrics["max_abs_error"] == float(abs(c - r))
            assert [(element.reference, element.candidate) for element in output.worst] == [(r, c)] * (r != c)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "permuted": lambda x: np.ascontiguousarray(x.transpose(1, 2, 0)).transpose(2, 0, 1),
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[..., ::-1].copy()[..., ::-1],
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 5, 20), (5, 301, 203), (2, 9, 20011), (20, 9001, 3)])
def test_memory_order_changes_nothing(layout, shape):
    rng = np.random.default_rng(0)
    reference = rng.standard_normal(shape, np.float32)
    candidate = reference * np.float32(1 + 1e-7)
    places = [np.unravel_index(at, shape) for at in (reference.size - 1, 0, reference.size // 3)]
    for place, error in zip(places, (1e6, 1e3, 1), strict=True):
        candidate[place] += error
    for standard in ("auto", "torch_assert_close"):
        expected = judged(reference, candidate, standard)
        assert [element.index for element in expected.worst] == places
        for sides in ((layout(reference), layout(candidate)), (reference, layout(candidate))):
            output = judged(*sides, standard)
            assert (output.worst, output.metrics) == (expected.worst, expected.metrics)


@pytest.mark.parametrize("standard", ["auto", "accordo"])
def test_the_number_of_threads_changes_nothing(standard, monkeypatch):
    rng = np.random.default_rng(0)
    reference = rng.standard_normal((4001, 1003), np.float32)
    candidate = reference + rng.standard_normal(reference.shape, np.float32) * np.float32(1e-4)
    results = []
    for threads in ("1", "2", "7"):
        monkeypatch.setenv("TRUEUP_THREADS", threads)
        results.append(trueup.diff(reference, candidate, standard).to_json())
    assert len(set(results)) == 1


def test_the_worst_elements_are_the_worst_of_all_tiles():
    rng = np.random.default_rng(0)
    reference = np.zeros((700, 1001), np.float32)
    candidate = rng.standard_normal(reference.shape, np.float32)
    order = np.argsort(-np.abs(candidate), axis=None, kind="stable")[:100]
    output = judged(reference, candidate, rtol=0, atol=1, worst=100)
    assert [element.index for element in output.worst] == [divmod(at, 1001) for at in order]
    assert [element.allowed for element in output.worst] == pytest.approx([1] * 100)


def power(values, exponent):
    """With log2 taken as a straight line within each binade."""
    fraction, binade = np.frexp(values)
    return two_to_the((binade - 2 + 2 * fraction) * exponent)


def two_to_the(exponent):
    return 2.0 ** np.floor(exponent) * (1 + exponent % 1)


def plain_figures(reference, candidate):
    """`auto`'s figures for a dense matrix with no fills, as its documentation states them."""
    roots = power(np.abs(reference), 0.25)
    overall = power(roots.mean(), 4)
    row, column = (
        np.clip(overall, own, own * two_to_the(16 / roots.shape[axis]))
        for axis in (1, 0)
        for own in [power(roots.mean(axis, keepdims=True), 4)]
    )
    scale = np.maximum(np.abs(reference), 1.65 * np.maximum(row * column / overall, np.minimum(row, column)))
    error, weight = (candidate - reference) / scale, reference / scale
    return np.sqrt(np.mean(error**2)), np.abs(error).max(), (error * weight).sum() / (weight**2).sum()


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_scaled_scan_follows_its_formula(dtype):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rows, columns = rng.integers(20, 300, 2)
        scale = 4.0 ** rng.standard_normal((rows, 1)) * 2.0 ** rng.standard_normal(columns)
        exact = rng.standard_normal((rows, columns)) * scale
        noisy = exact * 1.02 + 0.05 * scale * rng.standard_normal(exact.shape)
        sides = [as_array(side.astype(dtype)) for side in (exact, noisy)]
        fast, wide = (profile(*sides, sides[1].dtype, 1.0, 1.0, wide=wide).figures for wide in (False, True))
        assert fast == pytest.approx(wide, rel=2e-5)
        assert fast == pytest.approx(
            plain_figures(*(np.asarray(side, np.float64) for side in sides)), rel=1e-4
        )


@pytest.mark.parametrize("share", [0.0, 0.3, 0.5, 0.9001, 1.0])
@pytest.mark.parametrize("ties", [0.0, 0.9])
def test_quantiles_are_exact_in_bounded_memory(share, ties, monkeypatch):
    monkeypatch.setattr(quantiles, "_KEPT", 100)
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=20_000) * (np.arange(20_000) >= ties * 20_000)
    assert quantiles.quantile(as_array(values), share) == pytest.approx(np.quantile(values, share), rel=1e-12)


@pytest.mark.parametrize("standard", ["auto", "torch_assert_close", "mix_tolerance"])
def test_a_failure_needs_no_full_size_temporary(standard):
    reference = np.random.default_rng(0).standard_normal((4096, 4096), np.float32)
    candidate = (reference + 1).T
    trueup.diff(reference[:64], candidate[:64], standard)
    tracemalloc.start()
    result = trueup.diff(reference, candidate, standard)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not result.passed
    assert peak < reference.nbytes / 4


def _exit_with_verdict(array):
    raise SystemExit(trueup.diff(array, array + 1).exit_status)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_again_after_a_fork():
    array = np.ones(8 * TILE, np.float32)
    assert trueup.diff(array, array).passed
    child = multiprocessing.get_context("fork").Process(target=_exit_with_verdict, args=(array,))
    child.start()
    child.join(60)
    assert child.exitcode == 1
