import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp, ttest_ind

from evalhub.stats import Estimate
from evalhub.stats.means import Gap, corrected_mean, mean_and_variance, share_interval, weighted_mean
from tests.evalhub.stats.simulated import draw_queue, hanna, judged, strata_of, true_quality


def test_with_equal_weights_it_is_the_t_interval():
    values = [1, 4, 4, 5, 2, 3.5]
    found = weighted_mean([*values, None], [3] * 7)
    assert (found.low, found.high) == pytest.approx(ttest_1samp(values, 0).confidence_interval())


def test_one_value_has_no_interval_and_none_has_no_mean():
    assert (weighted_mean([4]), weighted_mean([])) == (Estimate(4), Estimate())


def test_a_gap_between_unweighted_samples_is_welchs_test():
    first, second = np.array([1.0, 2, 2, 5]), np.array([3.0, 4, 5, 5, 5, 4])
    gap = Gap.from_zero(first, np.ones(4)).minus(Gap.from_zero(second, np.ones(6)))
    assert gap.p_value == pytest.approx(ttest_ind(first, second, equal_var=False).pvalue)


@pytest.mark.parametrize("wins", [0, 7, 20])
def test_a_share_has_wilsons_interval(wins):
    found = share_interval(wins / 20, 20)
    assert (found.low, found.high) == pytest.approx(binomtest(wins, 20).proportion_ci(method="wilson"), abs=1e-6)


def correct(human, judge, drawn, weights=None):
    mean, variance = mean_and_variance(judge, np.ones(len(judge)))
    return corrected_mean(human[drawn], judge[drawn], weights, judged_mean=mean, judged_variance=variance)


def test_the_corrected_mean_undoes_a_harsh_judge_from_a_skewed_queue():
    random = np.random.default_rng(0)
    human = true_quality(random, 30_000)
    judge = judged(random, human, 0.7, offset=-1)
    strata = strata_of(random, human, judge)
    found = [correct(human, judge, *draw_queue(random, strata)) for _ in range(400)]
    assert np.mean([one.value for one in found]) == pytest.approx(human.mean(), abs=0.01)
    assert np.mean([one.low <= human.mean() <= one.high for one in found]) >= 0.92


@pytest.mark.parametrize("rubric", ["relevance", "coherence"])
@pytest.mark.parametrize("figure", ["mean", "pass rate"])
def test_on_hanna_200_labels_cover_the_all_labels_figure_more_narrowly_than_alone(shared_data, rubric, figure):
    human, judge = hanna(shared_data, rubric)
    human = human if figure == "mean" else (human >= 3).astype(float)
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(500):
        drawn = random.choice(len(human), 200, replace=False)
        corrected, alone = correct(human, judge, drawn), weighted_mean(human[drawn])
        covered.append(corrected.low <= human.mean() <= corrected.high)
        widths.append([corrected.high - corrected.low, alone.high - alone.low])
    corrected_width, width_alone = np.mean(widths, axis=0)
    assert np.mean(covered) >= 0.92
    assert corrected_width < width_alone
