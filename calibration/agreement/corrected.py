"""What people would have scored: the judge's mean over many answers, corrected by the few that have labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np
from django.utils import timezone
from numpy.typing import NDArray

from calibration.agreement.labelled import LabelledSet, labelled_set
from evalhub.stats.estimate import Estimate, Floats
from evalhub.stats.means import corrected_mean, effective_size, mean_and_variance, share_interval
from evalhub.stats.scales import Scale
from judges.drift.scores import Scores, daily_scores
from judges.models import RubricVersion

FEWEST_LABELS = 30
MOST_QUEUES = 5
RECENT_DAYS = 30


@dataclass(frozen=True)
class Corrected:
    labels: int
    weighted: bool
    """If not, the labels came through no queue, and the figures hold only if they are a random sample."""
    mean: Estimate
    """On the scale that people label: bands 1 to 4 for a 0-1 rubric."""
    pass_rate: Estimate
    """The share that people would not call low."""


def recent_corrected(version: RubricVersion, tenants: Sequence[str] | None = None) -> Corrected | None:
    """For all traffic of the last 30 days, from the rollups. None without enough labels, and for pairs."""
    today = timezone.localdate()
    first = today - timedelta(days=RECENT_DAYS - 1)
    judged = Scores.of(daily_scores(version, first, today, tenants).values()).sample
    if judged.mean is None or judged.margin is None or not version.scale.low_labels:
        return None
    since = timezone.make_aware(datetime.combine(first, time.min))
    labelled = sampled_labels(version, since=since, tenants=tenants)
    recent = version.verdicts.filter(item__in=labelled.item_ids.tolist(), timestamp__gte=since, weight__gt=0)
    labelled = labelled.where(np.isin(labelled.item_ids, list(recent.values_list("item_id", flat=True))))
    scores, variance = labelled.scores(version), (judged.margin / 1.96) ** 2
    return correct(version.scale, labelled, scores, judged_mean=judged.mean, judged_variance=variance)


def sampled_labels(
    version: RubricVersion, *, since: datetime | None = None, tenants: Sequence[str] | None = None
) -> LabelledSet:
    """The recent queues' labels together, leaving out a queue with a thin stratum. With no queue, all labels."""
    rubric = version.rubric
    if not rubric.queues.exists():
        return labelled_set(rubric, tenants=tenants).unseen_by(version)
    queues = rubric.queues.filter(drawn_at__gte=since) if since else rubric.queues.all()
    weeks = [labelled_set(rubric, queue=queue, tenants=tenants) for queue in queues.order_by("-week")[:MOST_QUEUES]]
    sound = [week for week in weeks if not any(stratum.is_thin for stratum in week.progress)]
    return LabelledSet.pooled(sound).unseen_by(version)


def correct(
    scale: Scale, labelled: LabelledSet, scores: Floats, *, judged_mean: float, judged_variance: float
) -> Corrected | None:
    """`scores` are the judge's for the labelled items, with NaN for any outside the answers behind `judged_mean`."""
    count = int((~np.isnan(scores)).sum())
    if count < FEWEST_LABELS:
        return None

    def estimate(human: Floats) -> Estimate:
        return corrected_mean(human, scores, labelled.weights, judged_mean=judged_mean, judged_variance=judged_variance)

    mean = estimate(labelled.human).within(min(scale.labels), max(scale.labels))
    if not scale.low_labels:
        return Corrected(count, labelled.weighted, mean, Estimate())
    passed = ~np.isin(labelled.human, scale.low_labels)
    pass_rate = estimate(passed.astype(float)).within(0, 1)
    if pass_rate.low == pass_rate.high:  # Every label fell on one side, which is no proof that all would.
        pass_rate = share_interval(round(pass_rate.value or 0), effective_size(labelled.weights[~np.isnan(scores)]))
    return Corrected(count, labelled.weighted, mean, pass_rate)


def correct_sample(
    scale: Scale, labelled: LabelledSet, item_ids: NDArray[np.int64], scores: Floats, weights: Floats
) -> Corrected | None:
    """Correct the mean of these judged items, by the labels that fall among them."""
    score_of = dict(zip(item_ids.tolist(), scores, strict=True))
    mean, variance = mean_and_variance(scores, weights)
    of_labelled = np.array([score_of.get(item) for item in labelled.item_ids.tolist()], dtype=float)
    return correct(scale, labelled, of_labelled, judged_mean=mean, judged_variance=variance)
