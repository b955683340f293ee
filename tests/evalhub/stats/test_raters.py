import krippendorff
import numpy as np
import pytest
from statsmodels.stats import inter_rater

from evalhub.stats.raters import consensus, count_votes, fleiss_kappa, krippendorff_alpha, rater_ceiling
from evalhub.stats.scales import SCALES
from tests.evalhub.stats.simulated import judged, labels_by_item, true_quality


def panel(seed, size=60):
    random = np.random.default_rng(seed)
    quality = true_quality(random, size)
    return np.array([judged(random, quality, 0.9).round() for _ in range(3)])


@pytest.mark.parametrize("seed", range(3))
def test_fleiss_matches_statsmodels(seed):
    votes = count_votes(panel(seed).T, SCALES["1-5"])
    assert fleiss_kappa(votes) == pytest.approx(inter_rater.fleiss_kappa(votes))


@pytest.mark.parametrize("level", ["ordinal", "nominal"])
def test_alpha_matches_the_krippendorff_package_with_missing_labels(level):
    labels = panel(0)
    labels[np.random.default_rng(0).random(labels.shape) < 0.3] = np.nan
    expected = krippendorff.alpha(labels, level_of_measurement=level, value_domain=[1, 2, 3, 4, 5])
    assert krippendorff_alpha(count_votes(labels.T, SCALES["1-5"]), ordinal=level == "ordinal") == pytest.approx(
        expected
    )


def test_a_weight_counts_as_repeating_the_item():
    votes, weights = count_votes(panel(0).T, SCALES["1-5"]), np.arange(1, 61)
    assert fleiss_kappa(votes, weights) == pytest.approx(inter_rater.fleiss_kappa(votes.repeat(weights, axis=0)))
    repeated = votes.repeat(weights, axis=0).astype(int)
    interval = krippendorff.alpha(value_counts=repeated, value_domain=range(1, 6), level_of_measurement="interval")
    assert rater_ceiling(votes, weights, quadratic=True).value == pytest.approx(interval, abs=0.01)


@pytest.mark.parametrize("labels", [[], [[1], [2]], [[3, 3], [3, 3, 3]]])
def test_without_shared_items_or_any_variety_there_is_no_value(labels):
    votes = count_votes(labels, SCALES["1-5"])
    assert fleiss_kappa(votes) is krippendorff_alpha(votes, ordinal=True) is None


@pytest.mark.parametrize(
    ("scale", "labels", "expected"),
    [
        ("1-5", [5, 2], 2),
        ("1-5", [1, 5, 4], 4),
        ("pass-fail", [1, 0], None),
        ("pairwise", [1, 1, 0, -1], None),
        ("pairwise", [-1, 0, -1], -1),
    ],
)
def test_the_consensus_is_the_lower_median_or_a_true_majority(scale, labels, expected):
    assert consensus(labels, SCALES[scale]) == expected


def test_mtrags_annotators_give_the_reference_figures(shared_data):
    labels = labels_by_item(shared_data / "mtrag" / "labels-groundedness.jsonl").values()
    votes = count_votes((given for given in labels if len(given) == 3), SCALES["1-4"])
    assert (fleiss_kappa(votes), krippendorff_alpha(votes, ordinal=True)) == pytest.approx((0.2612, 0.4700), abs=1e-4)
