import math
import random

import pytest

import trueup
from tests.scores.made import died, ran, scored
from trueup.scores.attempts import pass_at_k
from trueup.scores.curves import Curves, Parameters
from trueup.scores.ladder import LEVELS, rung, tolerance
from trueup.scores.policy import FAILURES, WEIGHTS, policy
from trueup.scores.samples import Sample


@pytest.mark.parametrize(
    ("dtype", "nominal", "loose"),
    [
        ("float16", (1e-5, 1e-3), (10, 3.98)),
        ("bfloat16", (1e-5, 1.6e-2), (10, 2.29)),
        ("float32", (1e-5, 1.3e-6), (10, 15)),
        ("float64", (1e-7, 1e-7), (25.1, 25.1)),
        ("int64", (0, 0), (0, 0)),
    ],
)
def test_tolerances(dtype, nominal, loose):
    assert (tolerance(dtype, -5), tolerance(dtype, 1)) == (nominal, loose)


@pytest.mark.parametrize("interpretation", ["default", "mismatch_extended", {"eager_fail": 2, "accuracy": 5}])
@pytest.mark.parametrize("seed", range(5))
def test_the_closed_form_is_an_identity(seed, interpretation):
    rng = random.Random(seed)
    samples = [
        Sample("ran", "correct", rng.getrandbits(16), speedup=rng.lognormvariate(0, 1))
        if rng.random() < 0.6
        else Sample("died", rng.choice([*FAILURES, "invalid", "timeout"]))
        for _ in range(rng.choice([1, 5, 200]))
    ]
    rules = policy(rng.uniform(0, 2), rng.uniform(0.001, 1), interpretation)
    curves = Curves(samples, rules)
    for name, terms in (("S", curves.s_terms), ("ES", curves.es_terms)):
        for t, row in zip(LEVELS, terms, strict=True):
            assert curves.parameters(t, name).score(rules.p) == pytest.approx(math.exp(row.mean()), rel=1e-12)


def test_the_closed_form_gives_the_figures_of_graphnets_report():
    assert Parameters(1.028, 1, 0.887, 0, 0.1, {}).score(0) == pytest.approx(0.790, abs=1e-3)
    assert Parameters(1.028, 1, 0.887, 0, 1, {}).score(0) == pytest.approx(1.025, abs=1e-3)


def test_es_judges_once_at_level_1_where_s_goes_on(tmp_path):
    suite = scored(tmp_path, ran("loose", 16, first=2))
    assert [suite.S[t] for t in (0, 1, 2)] == pytest.approx([0.1, 0.1, 16])
    assert [suite.ES[t] for t in (0, 1, 2)] == pytest.approx([0.1, 1, 1])


def test_p_penalises_only_slowdowns(tmp_path):
    assert scored(tmp_path, ran("fast", 8), ran("slow", 0.5), p=2).S[-5] == pytest.approx(1)


def test_interpretations(tmp_path):
    suite = scored(tmp_path, died("broken"), interpretation={"compile_fail": 2, "accuracy": "never"})
    curves = {"custom": suite.ES, **suite.ES_by_interpretation}
    forgiven_from = {name: min(t for t in curve if curve[t] == 1) for name, curve in curves.items()}
    assert forgiven_from == {"custom": 2, "default": 3, "mismatch_extended": 4}
    assert [max(curve) for curve in curves.values()] == [4, 4, 5]


def test_weights(tmp_path):
    assert sum(WEIGHTS["passnet"].values()) == pytest.approx(5.957424)
    assert sum(WEIGHTS["graphnet"].values()) == pytest.approx(5.333)
    suite = scored(tmp_path, ran("late", 10, first=0), weights={-5: 1, "0": 3})
    assert suite.aggregate == pytest.approx(math.sqrt(10))


def test_failing_lists():
    fickle, broken = Sample("fickle", "correct", rung(1), speedup=2), Sample("broken", "compile_fail")
    curves = Curves([fickle, broken], policy())
    assert curves.failing(1, "ES") == [broken]
    assert curves.failing(3, "ES") == [fickle]
    assert curves.failing(3, "S") == curves.failing(0, "ES") == [broken, fickle]


def test_fast_p_is_strict_and_counts_only_what_passes_the_nominal_level(tmp_path):
    suite = scored(tmp_path, ran("even", 1), ran("fast", 2), ran("wrong", 9, first=-4), died("broken"))
    assert suite.fast_p == {0: 0.5, 0.5: 0.5, 0.8: 0.5, 1: 0.25, 1.5: 0.25, 2: 0}


def test_a_share_of_none_or_all_is_not_certain(tmp_path):
    intervals = scored(tmp_path, *[ran("m", 1.2)] * 10).intervals.fast_p
    assert [*intervals[2], *intervals[1]] == pytest.approx([0, 0.3085, 0.6915, 1], abs=1e-4)


def test_pass_at_k_leaves_out_problems_with_too_few_tries():
    chances = pass_at_k([(4, 1), (4, 0), (1, 0)], [1, 2, 5])
    assert {k: list(each) for k, each in chances.items()} == {1: [0.25, 0, 0], 2: [0.5, 0]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"p": -1}, "slowdown penalty"),
        ({"b": 0}, "value of a failure"),
        ({"b": math.nan}, "value of a failure"),
        ({"interpretation": "mismatch"}, "did you mean"),
        ({"interpretation": {"invalid": 3}}, "forgivable"),
        ({"interpretation": {"accuracy": 0}}, "from t = 1"),
        ({"weights": {6: 1}}, "from -10 to 5"),
        ({"weights": {0: 0}}, "at least one"),
        ({"weights": {"x": 1}}, "whole t"),
        ({"k": [0]}, "k must"),
        ({"min_score": math.nan}, "min_score"),
        ({"fail_on": "regresed"}, "did you mean"),
        ({"fail_on": "regressed"}, "nothing to compare"),
        ({"baseline": "other.log"}, "for KernelBench"),
    ],
)
def test_bad_options_are_named(tmp_path, options, cause):
    with pytest.raises(trueup.InputError, match=cause):
        scored(tmp_path, ran("good"), **options)
