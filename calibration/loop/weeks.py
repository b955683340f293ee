from django.db import transaction

from calibration.loop.candidates import AUTHOR
from calibration.loop.cycles import cancel, open_cycle_of
from calibration.models import Cycle, Queue
from calibration.queues.closing import is_over
from calibration.queues.progress import is_done
from evalhub.core.chores import chore
from judges.models import Rubric


@chore(seconds=5)
def close_weeks() -> None:
    """Start a calibration for each queue that is done, or whose week has ended."""
    for queue in Queue.objects.filter(closed_at=None).order_by("week"):
        if is_over(queue):
            _calibrate(queue)


@transaction.atomic
def _calibrate(queue: Queue) -> None:
    earlier = open_cycle_of(queue.rubric)
    if earlier and earlier.stage == Cycle.Stage.AWAITING_APPROVAL and earlier.queue_id != queue.pk:
        cancel(earlier, actor=AUTHOR, why="Nobody approved it before another week's labels came in.")
    rubric = Rubric.objects.select_for_update(no_key=True).get(pk=queue.rubric_id)
    if not open_cycle_of(rubric) and Queue.objects.filter(pk=queue.pk, closed_at=None).exists():
        cause = "The queue was finished." if is_done(queue) else "The week ended."
        rubric.cycles.create(queue=queue, incumbent=rubric.active, cause=cause, actor=AUTHOR)
