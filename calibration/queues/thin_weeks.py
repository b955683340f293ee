from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.utils import timezone

from calibration.queues.draw import in_window, sampled_verdicts
from evalhub.core.days import day_end
from evalhub.stats.judge_agreement import MINIMUM_LABELS
from judges.models import Rubric


@dataclass(frozen=True)
class ThinWeek:
    """A queue drawn now would be too small for κ, and a week has only one."""

    scored: int
    until: date | None
    """The last day of an older log, if the seven days to it hold enough."""


def thin_week(rubric: Rubric) -> ThinWeek | None:
    def drawable(end: datetime) -> int:
        return in_window(rubric, end)[:MINIMUM_LABELS].count()

    if (scored := drawable(timezone.now())) == MINIMUM_LABELS:
        return None
    latest = sampled_verdicts(rubric).order_by("timestamp").last()
    newest = timezone.localdate(latest.timestamp if latest else None)
    is_enough = newest < timezone.localdate() and drawable(day_end(newest) - timedelta.resolution) == MINIMUM_LABELS
    return ThinWeek(scored, newest if is_enough else None)
