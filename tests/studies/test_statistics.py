import numpy as np
import pytest
from scipy import stats

from dassl_ssdg.reports.statistics import Difference, Summary, holm, paired_difference, summarise


def test_the_deviation_is_the_samples_and_one_run_has_none():
    assert summarise([2, 4, 6]) == Summary(4, 2, 3)
    assert summarise([5]) == Summary(5, None, 1)


def test_students_sleep_data():
    # The paired differences of Cushny and Peebles, from Student (1908).
    found = paired_difference([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
    assert (found.mean, found.low, found.high, found.p) == pytest.approx(
        (1.58, 0.70011, 2.45989, 0.0028329), rel=1e-4
    )


@pytest.mark.parametrize("count", [2, 3, 5, 30])
def test_against_scipys_paired_test(count):
    one, other = np.random.default_rng(count).normal(size=(2, count))
    found, expected = paired_difference(list(one - other)), stats.ttest_rel(one, other)
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


def test_no_test_without_spread():
    assert paired_difference([3]) == Difference(3, 1) and paired_difference([3, 3]) == Difference(3, 2)


def test_holm_on_worked_numbers():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.7, 0.6]) == [1, 1]
