"""A person's labels beside the judge's scores, once seeing them can no longer sway a label."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from calibration.models import Label, Queue, QueueItem
from evalhub.accounts.models import User
from judges.models import Status, Verdict


@dataclass(frozen=True)
class Comparison:
    label: Label
    score: float | None = None
    """Empty while it is hidden, and where the judge gave none."""

    @property
    def judge_label(self) -> int | None:
        return None if self.score is None else self.label.rubric.scale.category(self.score)

    @property
    def agrees(self) -> bool | None:
        return None if self.score is None or self.label.value is None else self.label.value == self.judge_label


def comparisons(queue: Queue, user: User) -> list[Comparison]:
    """The person's labels in a queue, newest first. An item that is in any open queue keeps its score hidden."""
    labels = queue.rubric.labels.filter(annotator__user=user, replaced_at=None).filter(
        Q(kind=Label.Kind.BLIND, item__in=queue.items.values("item")) | Q(kind=Label.Kind.GOLD_CHECK, queue=queue)
    )
    found = list(labels.order_by("-pk"))
    still_open = QueueItem.objects.filter(item=OuterRef("item"), queue__closed_at=None)
    verdicts = Verdict.objects.filter(
        ~Exists(still_open), version=queue.version_id, item__in=[label.item_id for label in found], status=Status.SCORED
    )
    scores = dict(verdicts.values_list("item", "score")) if queue.closed_at else {}
    return [Comparison(label, scores.get(label.item_id)) for label in found]
