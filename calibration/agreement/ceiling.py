"""How far people agree with each other, which is about as far as a judge can be expected to agree with them."""

from dataclasses import dataclass

import numpy as np

from calibration.agreement.labelled import LabelledSet
from evalhub.stats.estimate import Estimate
from evalhub.stats.raters import count_votes, fleiss_kappa, krippendorff_alpha, rater_ceiling
from judges.models import Rubric

FEWEST_SHARED = 20


@dataclass(frozen=True)
class Ceiling:
    n: int
    """Items with two or more labels."""
    fleiss: float | None
    alpha: float | None
    comparable: Estimate
    """Their agreement on the footing of the judge's κ. Empty on too few items to go by."""
    warning: str


def human_ceiling(rubric: Rubric, labelled: LabelledSet) -> Ceiling:
    """On blind labels alone, and with the queue's weights: a queue's hard items would understate people too."""
    shared = {item: given for item, given in labelled.blind.items() if len(given) >= 2}
    votes = count_votes((given.values() for given in shared.values()), rubric.scale)
    weights = np.array([labelled.item_weights[item] for item in shared], dtype=float)
    enough = len(shared) >= FEWEST_SHARED
    comparable = rater_ceiling(votes, weights, quadratic=rubric.quadratic) if enough else Estimate()
    warning = ""
    if comparable.value is not None and comparable.value < rubric.threshold:
        warning = (
            f"The threshold of {rubric.threshold:g} lies above the {comparable.value:.2f} that people reach among "
            "themselves, so even a good judge may stay under it."
        )
    alpha = krippendorff_alpha(votes, weights, ordinal=rubric.scale.ordered)
    return Ceiling(len(shared), fleiss_kappa(votes, weights), alpha, comparable, warning)
