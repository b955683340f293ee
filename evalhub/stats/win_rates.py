"""Pairwise results. An outcome is 1 where the candidate won, -1 where it lost and 0 for a tie or a flipped verdict."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evalhub.stats.estimate import Z_95, Estimate, Floats
from evalhub.stats.experiment import Difference, decide
from evalhub.stats.means import Gap, effective_size, share_interval

_FEWEST_FOR_LENGTH_CONTROL = 20
_RIDGE = 0.05  # Keeps the fit finite where length alone separates wins from losses.


@dataclass(frozen=True)
class WinRate:
    wins: int
    losses: int
    ties: int
    rate: Estimate
    """Wins among the pairs that one side won."""
    length_controlled: Estimate
    """The rate to expect if both answers were equally long."""
    difference: Difference


def win_rate(outcomes: Floats, weights: Floats, extra_length: Floats) -> WinRate:
    """`extra_length` is the candidate's length less the baseline's."""
    from scipy.stats import binomtest

    decided = outcomes != 0
    counts = int((outcomes > 0).sum()), int((outcomes < 0).sum()), int((~decided).sum())
    if not decided.any():
        return WinRate(*counts, Estimate(), Estimate(), Difference("sign test", 0, Estimate(), 0.0, 1.0, "open", None))
    won, weights = (outcomes[decided] > 0).astype(float), weights[decided]
    share, size = float(np.average(won, weights=weights)), effective_size(weights)
    # Under unequal weights, the test counts as many pairs as the weighted ones are worth.
    p_value = float(binomtest(round(share * round(size)), round(size)).pvalue)
    lead = Gap.from_zero(won - 0.5, weights)
    difference = decide("sign test", len(won), lead, math.sqrt(share * (1 - share)), p_value, direction=lead.value)
    if difference.more_samples:  # Some of the pairs still to come will be ties too.
        difference = replace(difference, more_samples=math.ceil(difference.more_samples / decided.mean()))
    rate = share_interval(share, size)
    return WinRate(*counts, rate, _length_controlled(won, weights, extra_length[decided], rate), difference)


def _length_controlled(won: Floats, weights: Floats, extra_length: Floats, plain: Estimate) -> Estimate:
    """Logistic regression of winning on tanh of the scaled length difference, read off at no difference."""
    from scipy.special import expit

    if not extra_length.any():
        return plain
    if len(won) < _FEWEST_FOR_LENGTH_CONTROL or not np.ptp(won) or not np.ptp(extra_length):
        return Estimate()
    design = np.column_stack([np.ones(len(won)), np.tanh(extra_length / np.sqrt(np.mean(extra_length**2)))])
    weights, fitted = weights / weights.mean(), np.zeros(2)
    for _ in range(25):
        expected = expit(design @ fitted)
        slopes = design * (weights * (won - expected))[:, None]
        curvature = np.linalg.inv((design.T * weights * expected * (1 - expected)) @ design + _RIDGE * np.eye(2))
        fitted = fitted + curvature @ (slopes.sum(axis=0) - _RIDGE * fitted)
    # The sandwich allows for the weights. The ridge's share keeps the interval wide where the data say little.
    margin = Z_95 * math.sqrt((curvature @ (slopes.T @ slopes + _RIDGE * np.eye(2)) @ curvature)[0, 0])
    return Estimate(*expit(fitted[0] + np.array([0, -margin, margin])).tolist())
