"""The scheduler's draw."""

import logging
from datetime import datetime, timedelta

from django.utils import timezone

from calibration.models import Rescoring
from calibration.queues.draw import WINDOW, draw_queue, in_window
from evalhub.core.chores import chore
from evalhub.core.days import week_of
from evalhub.core.errors import UserError
from judges.models import Rubric

logger = logging.getLogger(__name__)

# Whoever has just imported or judged a batch has this long to draw it their own way.
GRACE = timedelta(days=1)
SATURDAY = 5


@chore(seconds=600, queue="slow")
def draw_weekly_queues(now: datetime | None = None) -> None:
    now = now or timezone.now()
    # A queue closes with its week, so one drawn at the weekend would close unlabelled.
    if timezone.localdate(now).weekday() >= SATURDAY:
        return
    for rubric in Rubric.objects.exclude(queues__week=week_of(now)):
        try:
            if _is_ripe(rubric, now):
                draw_queue(rubric, now=now)
        except UserError as error:
            logger.warning("No queue was drawn for %s: %s", rubric, error)


def _is_ripe(rubric: Rubric, now: datetime) -> bool:
    """A draw fixes the queue for the week, so it waits until more verdicts would not make a better one."""
    verdicts = in_window(rubric, now)
    if not verdicts.filter(decided_at__lte=now - GRACE).exists():
        return False
    if Rescoring.objects.filter(version=rubric.active, state=Rescoring.State.RUNNING).exists():
        return False
    fills_a_queue = verdicts[: rubric.queue_size].count() == rubric.queue_size
    return fills_a_queue or rubric.samples.filter(timestamp__lte=now - WINDOW).exists()
