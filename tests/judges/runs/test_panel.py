import math

import pytest

from evalhub.stats.scales import SCALES
from judges.models import Rubric
from judges.runs.length import normalise
from judges.runs.panel import Vote, combine


@pytest.mark.parametrize(
    ("scale", "scores", "expected"),
    [
        ("1-5", [4], (4, False)),
        ("1-5", [4, 4, 5], (4, False)),
        ("1-5", [4, 4, 2], (4, True)),
        ("1-5", [3, 4, 5], (4, True)),
        ("1-5", [3, 4], (3.5, True)),
        ("0-1", [0.85, 0.9, 0.95], (0.9, False)),
        ("0-1", [0.2, 0.9, 0.95], (0.9, True)),
        ("pass-fail", [1, 1, 0], (1, False)),
        ("pass-fail", [1, 0], (0, True)),
        ("pairwise", [-1, -1, 1], (-1, False)),
        ("pairwise", [1, -1], (0, True)),
    ],
)
def test_a_verdict_is_the_majority_else_the_median(scale, scores, expected):
    assert combine([Vote(score) for score in scores], SCALES[scale]) == expected


@pytest.mark.parametrize(
    ("score", "tokens", "coefficient", "expected"),
    [
        (4, 500, None, 4),
        (4, 500, 0.1, 4 / (1 + 0.1 * math.log(math.log(500)))),
        (4, 3, 0.2, 4 / (1 + 0.2 * math.log(math.log(3)))),
        (4, 2, 0.1, 4),
        (4, 0, 0.1, 4),
        (4, None, 0.1, 4),
        (1, 500, 0.1, 1),
    ],
)
def test_length_normalisation_keeps_to_the_scale_and_leaves_tiny_answers_alone(score, tokens, coefficient, expected):
    assert normalise(score, tokens, Rubric(scale_name="1-5", length_coefficient=coefficient)) == pytest.approx(expected)
