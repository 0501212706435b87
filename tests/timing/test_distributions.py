import numpy as np
import pytest
from scipy import stats

from trueup.timing.distributions import normal_quantile, normal_tail, t_quantile, t_tail

FREEDOM = np.array([0.7, 1, 2, 3.5, 10, 57.3, 1e3, 1e6, np.inf])[:, None]


def test_t_tails_match_scipy_from_the_centre_to_the_far_tail():
    t = np.array([-np.inf, -30, -1, 0, 1e-9, 0.3, 1, 1.7, 1.8, 2.5, 6, 1e30, np.inf])
    np.testing.assert_allclose(t_tail(t, FREEDOM), stats.t.sf(t, FREEDOM), rtol=1e-4, atol=1e-300)


def test_t_quantiles_match_scipy():
    tail = np.array([1e-12, 1e-6, 0.001, 0.025, 0.2, 0.499, 0.5, 0.9])
    np.testing.assert_allclose(t_quantile(tail, FREEDOM), stats.t.isf(tail, FREEDOM), rtol=1e-5, atol=1e-9)


def test_numbers_give_numbers():
    assert isinstance(t_quantile(0.025, 4), float)
    assert t_quantile(0.025, 4) == pytest.approx(2.776445)
    assert t_tail(2.776445, 4) == pytest.approx(0.025)
    assert normal_quantile(0.025) == pytest.approx(1.959964)
    assert normal_tail(8) == pytest.approx(stats.norm.sf(8), rel=1e-9, abs=0)


def test_nan_stays_nan_and_spares_its_neighbours():
    np.testing.assert_allclose(t_tail([np.nan, 0], 3), [np.nan, 0.5])
