from datetime import date

from django.db.models import Exists, OuterRef, QuerySet
from django.http import Http404

from calibration.models import Queue
from judges.models import Rubric


def open_queues() -> QuerySet[Queue]:
    """Each rubric's latest queue, where it has not closed."""
    later = Queue.objects.filter(rubric=OuterRef("rubric"), week__gt=OuterRef("week"))
    return Queue.objects.filter(~Exists(later), closed_at=None).select_related("rubric").order_by("rubric")


def latest_queue(rubric: Rubric) -> Queue | None:
    return rubric.queues.order_by("-week").first()


def chosen_queue(rubric: Rubric, week: str | None = None) -> Queue | None:
    """The queue whose Monday a page names or, if it names none, the latest."""
    if not week:
        return latest_queue(rubric)
    try:
        return rubric.queues.get(week=date.fromisoformat(week))
    except (ValueError, Queue.DoesNotExist):
        raise Http404("No queue was drawn in that week.") from None
