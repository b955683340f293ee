"""The mean of all answers, estimated from a sample drawn with known probabilities.

This is Hájek's estimator with its linearised variance under Poisson sampling (Särndal, Swensson and Wretman,
Model Assisted Survey Sampling, 5.7). It needs only sums, so rollups of any cells and days can be added up.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from evalhub.stats.estimate import Z_95


@dataclass(frozen=True)
class SampledMean:
    """Sums over the sample, where y is a score, w is 1 / its probability, and v is w(w - 1)."""

    count: int = 0
    w: float = 0.0
    wy: float = 0.0
    wyy: float = 0.0
    v: float = 0.0
    vy: float = 0.0
    vyy: float = 0.0

    @classmethod
    def of(cls, scores_and_probabilities: Iterable[tuple[float, float]]) -> "SampledMean":
        total = cls()
        for y, probability in scores_and_probabilities:
            w = 1 / probability
            v = w * (w - 1)
            total += cls(1, w, w * y, w * y * y, v, v * y, v * y * y)
        return total

    def __add__(self, other: "SampledMean") -> "SampledMean":
        return SampledMean(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def mean(self) -> float | None:
        return self.wy / self.w if self.count else None

    @property
    def spread(self) -> float:
        """The standard deviation of single scores."""
        return math.sqrt(max(self.wyy / self.w - (self.wy / self.w) ** 2, 0.0)) if self.count else 0.0

    @property
    def effective_count(self) -> float:
        """Kish's: how many equally weighted scores would tell as much."""
        return self.w**2 / (self.v + self.w) if self.count else 0.0

    @property
    def margin(self) -> float | None:
        """Half the 95% interval. Zero where every answer was judged, and None where one score is all there is."""
        from scipy.special import stdtrit

        if self.mean is None or (self.v > 0 and self.effective_count < 2):
            return None
        if self.v <= 0:
            return 0.0
        squares = max(self.vyy - 2 * self.mean * self.vy + self.mean**2 * self.v, 0.0)
        freedom = self.effective_count - 1
        return float(stdtrit(freedom, 0.975)) * math.sqrt(squares * (freedom + 1) / freedom) / self.w


def share_margin(sampled: float, population: float) -> float:
    """The widest 95% margin of a share, such as a pass rate, from this many of that many answers."""
    if sampled <= 0:
        return 1.0
    return min(Z_95 * math.sqrt(0.25 / sampled * max(1 - sampled / population, 0.0)), 1.0)
