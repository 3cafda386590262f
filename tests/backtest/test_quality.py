import numpy as np
import pytest
from sklearn import metrics

from consumers.backtest.quality import detection, judge
from consumers.backtest.trace import Trace
from consumers.backtest.truth import Truth

TRUTH = Truth.of(np.repeat([-1, 7, -1, 3, -1, 5, -1], [10, 10, 20, 20, 20, 10, 10]), from_periods=True)


def paged_at(*events, warm_from=0):
    paged = np.isin(np.arange(100), events)
    return Trace(None, np.arange(100) >= warm_from, paged, paged, paged.astype(float))


@pytest.mark.parametrize("seed", range(10))
def test_figures_equal_scikit_learns_with_ties_and_infinities(seed):
    rng = np.random.default_rng(seed)
    anomalous = rng.random(500) < rng.uniform(0.05, 0.6)
    scores = np.minimum(rng.integers(0, 10, 500) + 3.0 * anomalous, 9)
    flagged = scores > 6
    expected = [
        *metrics.precision_recall_fscore_support(anomalous, flagged, average="binary")[:3],
        metrics.roc_auc_score(anomalous, scores),
        metrics.average_precision_score(anomalous, scores),
    ]
    assert list(detection(anomalous, flagged, np.where(scores == 9, np.inf, scores))) == pytest.approx(
        expected
    )


def test_undefined_figures_are_none_and_silence_scores_zero():
    nothing = np.zeros(4, bool)
    assert set(detection(nothing, nothing, np.zeros(4))) == {None}
    assert detection(np.arange(4) == 0, nothing, np.zeros(4))[:3] == (None, 0, 0)


def test_an_incident_is_caught_once_by_the_first_page_in_it():
    quality = judge(paged_at(5, 12, 15, 46, 70), TRUTH, None, 0, 100)
    assert (quality.incidents, *quality.own.paging) == (3, 2, 4.0, 2)
    minutes = np.arange(100).astype("datetime64[m]")
    assert judge(paged_at(12), TRUTH, minutes, 0, 100).own.paging.delay == 120


def test_the_earlier_part_knows_nothing_of_the_later():
    earlier, later = (judge(paged_at(55, 85), TRUTH, None, *part) for part in [(0, 50), (50, 100)])
    assert (earlier.incidents, *earlier.own.paging) == (2, 0, None, 0)
    assert (later.incidents, *later.own.paging) == (1, 1, 5.0, 0)


def test_always_alerting_pages_once_and_the_warm_up_is_not_judged():
    quality = judge(paged_at(warm_from=20), TRUTH, None, 0, 100)
    assert quality.always.paging == (0, None, 1)
    assert quality.always.detection.f1 == pytest.approx(metrics.f1_score(TRUTH.anomalous[20:], np.ones(80)))


def test_the_random_baseline_is_the_mean_of_random_alerting():
    rng = np.random.default_rng(0)
    draws = [judge(paged_at(*rng.choice(100, 5, False)), TRUTH, None, 0, 100) for _ in range(1000)]
    means = np.mean([(q.own.detection.f1, q.own.paging.caught, q.own.paging.false_pages) for q in draws], 0)
    expected = draws[0].random
    assert means == pytest.approx([expected.detection.f1, *expected.paging[::2]], rel=0.06)
