"""Means of a sample whose items had different chances of being drawn."""

import numpy as np

from evalhub.stats import ratings
from evalhub.stats.estimate import Estimate, Floats
from evalhub.stats.ratings import Column


def weighted_mean(values: Column, weights: Column | None = None) -> Estimate:
    """Hájek's mean with a 95% t interval. A weight is 1 / the probability of being drawn; None and NaN are left out."""
    numbers = np.array(list(values), dtype=float)
    weight = ratings.read_weights(weights, len(numbers))
    kept = ratings.usable(weight, numbers)
    if not kept.any():
        return Estimate()
    mean, variance = mean_and_variance(numbers[kept], weight[kept])
    return t_interval(mean, variance, effective_size(weight[kept]))


def mean_and_variance(values: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean, and the variance of that mean by linearisation. The variance of one value is NaN."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    if len(values) < 2:
        return mean, np.nan
    # Dividing by 1 - share is n / (n - 1) for equal weights, and allows for a heavy item pulling the mean to itself.
    return mean, float(((shares * (values - mean)) ** 2 / (1 - shares)).sum())


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size: how many equally weighted items would say as much."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def t_interval(mean: float, variance: float, size: float) -> Estimate:
    from scipy.special import stdtrit

    if not np.isfinite(variance):
        return Estimate(mean)
    margin = float(stdtrit(max(size - 1, 1), 0.975) * np.sqrt(variance))
    return Estimate(mean, mean - margin, mean + margin)
