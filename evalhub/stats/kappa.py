"""Cohen's κ and Spearman's ρ on weighted items, for many resamples at once: each row of `shares` sums to 1."""

import numpy as np

from evalhub.stats.estimate import Floats, ratio
from evalhub.stats.ratings import label_positions, score_positions
from evalhub.stats.scales import Scale


def penalties(scale: Scale, *, quadratic: bool) -> Floats:
    """How much each pair of categories counts as a disagreement."""
    gaps = np.subtract.outer(np.arange(len(scale.labels)), np.arange(len(scale.labels)))
    return (gaps**2 if quadratic else gaps != 0).astype(float)


def confusion_tables(shares: Floats, human: Floats, judge: Floats, scale: Scale) -> Floats:
    """One table per row of `shares`, with people's labels down and the judge's across."""
    size = len(scale.labels)
    place = label_positions(human, scale) * size + score_positions(judge, scale)
    return (shares @ np.eye(size * size)[place]).reshape(-1, size, size)


def kappas(tables: Floats, scale: Scale, *, quadratic: bool) -> Floats:
    """NaN where chance leaves no room to disagree, as when only one label occurs."""
    penalty = penalties(scale, quadratic=quadratic)
    observed = np.einsum("rij,ij->r", tables, penalty)
    by_chance = np.einsum("rj,rj->r", np.einsum("rij->ri", tables) @ penalty, np.einsum("rij->rj", tables))
    # Rounding keeps a κ of exactly 0.6 from reading as just under the threshold.
    return np.round(1 - ratio(observed, by_chance), 12)


def spearmans(shares: Floats, human: Floats, judge: Floats) -> Floats:
    """Pearson's r of weighted mid-ranks, which equals Spearman's ρ on data repeated as often as its weight."""
    first, second = centred_ranks(shares, human), centred_ranks(shares, judge)
    first_variance, second_variance, covariance = (
        np.einsum("rc,rc,rc->r", shares, left, right)
        for left, right in ((first, first), (second, second), (first, second))
    )
    return np.clip(ratio(covariance, np.sqrt(first_variance * second_variance)), -1, 1)


def centred_ranks(shares: Floats, values: Floats) -> Floats:
    """Weighted mid-ranks, from -0.5 to 0.5."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    tied = np.add.reduceat(shares[:, order], starts, axis=1)
    return (tied.cumsum(axis=1) - tied / 2 - 0.5)[:, np.searchsorted(distinct, values)]
