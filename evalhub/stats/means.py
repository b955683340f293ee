"""Means of a sample whose items had different chances of being drawn."""

from dataclasses import dataclass

import numpy as np

from evalhub.stats import ratings
from evalhub.stats.estimate import Z_95, Estimate, Floats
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


def corrected_mean(
    human: Floats, judge: Floats, weights: Floats | None = None, *, judged_mean: float, judged_variance: float
) -> Estimate:
    """The mean that people would have given, from a few labelled items and the judge's mean over many.

    This is prediction-powered inference with a tuned weight on the judge, also known as the regression estimator. The
    labelled items must be a sample of those behind `judged_mean`, whose variance is `judged_variance`. A useless
    judge gets no weight, which leaves the mean of the labels.
    """
    weight = ratings.read_weights(weights, len(human))
    kept = ratings.usable(weight, human, judge)
    human, judge, weight = human[kept], judge[kept], weight[kept]
    if len(human) < 3:
        return Estimate()
    covariance = np.cov(human, judge, aweights=weight, ddof=0)
    slope = covariance[0, 1] / covariance[1, 1] if covariance[1, 1] > 1e-12 else 0.0
    mean, variance = mean_and_variance(human + slope * (judged_mean - judge), weight)
    return t_interval(mean, variance + slope**2 * judged_variance, effective_size(weight) - 1)


def corrected_share(
    passed: Floats, judge: Floats, weights: Floats | None = None, *, judged_mean: float, judged_variance: float
) -> Estimate:
    """`corrected_mean` for labels of 0 and 1. Its interval allows for misses too rare to have been labelled."""
    mean = corrected_mean(passed, judge, weights, judged_mean=judged_mean, judged_variance=judged_variance)
    if mean.value is None or mean.high is None:
        return mean
    weight = ratings.read_weights(weights, len(passed))
    size = effective_size(weight[ratings.usable(weight, passed, judge)])
    return share_interval(min(max(round(mean.value, 12), 0.0), 1.0), size, plain_margin=mean.high - mean.value)


def share_interval(share: float, size: float, *, plain_margin: float | None = None) -> Estimate:
    """Wilson's interval, which stays honest at 0% and 100%. `plain_margin` takes the place of the binomial one."""
    pull = Z_95**2 / size
    spread = pull * share * (1 - share) if plain_margin is None else plain_margin**2
    centre, margin = share + pull / 2, float(np.sqrt(spread + pull**2 / 4))
    return Estimate(share, max(0.0, (centre - margin) / (1 + pull)), min(1.0, (centre + margin) / (1 + pull)))


@dataclass(frozen=True)
class Gap:
    """One weighted mean less another, or less zero, with what a t test needs."""

    value: float
    variance: float
    size: float

    @classmethod
    def from_zero(cls, values: Floats, weights: Floats) -> "Gap":
        return cls(*mean_and_variance(values, weights), effective_size(weights))

    def minus(self, other: "Gap") -> "Gap":
        """The difference between independent samples, with Welch's degrees of freedom."""
        variance = self.variance + other.variance
        spread = sum(part.variance**2 / max(part.size - 1, 1) for part in (self, other))
        return Gap(self.value - other.value, variance, 1 + variance**2 / spread if spread > 0 else self.size)

    @property
    def estimate(self) -> Estimate:
        return t_interval(self.value, self.variance, self.size)

    @property
    def p_value(self) -> float:
        """Two-sided."""
        from scipy.special import stdtr

        if np.isnan(self.variance) or abs(self.value) < 1e-12:
            return 1.0
        return float(2 * stdtr(max(self.size - 1, 1), -abs(self.value) / max(np.sqrt(self.variance), 1e-12)))
