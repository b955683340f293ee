"""Agreement among several raters, whether people or a panel of judges.

Both figures take `votes`, with a row per item and a column per category in the scale's order, counting the raters
who chose it. Items may have different numbers of raters; those with under two are left out.
"""

from collections.abc import Iterable

import numpy as np

from evalhub.stats.estimate import Floats, ratio
from evalhub.stats.scales import Scale


def count_votes(labels_by_item: Iterable[Iterable[float]], scale: Scale) -> Floats:
    rows = [[given.count(label) for label in scale.labels] for given in map(list, labels_by_item)]
    return np.array(rows, dtype=float).reshape(-1, len(scale.labels))


def fleiss_kappa(votes: Floats, weights: Floats | None = None) -> float | None:
    """Fleiss' κ, in Gwet's form for unequal numbers of raters. None where it has no value."""
    votes, weights = _shared_items(votes, weights)
    if not len(votes):
        return None
    raters = votes.sum(axis=1)
    agreeing = np.average((votes * (votes - 1)).sum(axis=1) / (raters * (raters - 1)), weights=weights)
    shares = np.average(votes / raters[:, None], weights=weights, axis=0)
    return _one_minus(1 - agreeing, 1 - shares @ shares)


def krippendorff_alpha(votes: Floats, weights: Floats | None = None, *, ordinal: bool) -> float | None:
    """Krippendorff's α, ordinal or nominal. None where it has no value."""
    votes, weights = _shared_items(votes, weights)
    if not len(votes):
        return None
    totals = weights @ votes
    shares = totals / totals.sum()
    ranks = shares.cumsum() - shares / 2
    distance = np.subtract.outer(ranks, ranks) ** 2 if ordinal else 1 - np.eye(len(shares))
    within_items = np.einsum("ic,ck,ik->i", votes, distance, votes) / (votes.sum(axis=1) - 1)
    by_chance = shares @ distance @ shares * totals.sum() / (totals.sum() - 1)
    return _one_minus(weights @ within_items / totals.sum(), by_chance)


def _shared_items(votes: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    shared = votes.sum(axis=1) >= 2
    if weights is None or not shared.any():
        return votes[shared], np.ones(shared.sum())
    return votes[shared], weights[shared] / weights[shared].mean()


def _one_minus(observed: float, by_chance: float) -> float | None:
    value = 1 - ratio(np.asarray(observed), np.asarray(by_chance))
    return None if np.isnan(value) else float(value)
