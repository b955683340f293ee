"""Keeps a browser tab supplied: one item on screen and a few loaded ahead, each under a lease."""

import random
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from calibration.labelling.models import Task
from calibration.labelling.openings import Claim, new_task, openings
from calibration.models import Annotator, Label, Queue, QueueItem
from calibration.queues.models import Gold
from calibration.queues.policy import QueuePolicy

HAND = 3


@dataclass(frozen=True)
class Hand:
    tasks: list[Task]
    blocked: bool = False
    """There is more that this person could label, but others hold it."""


def lock(queue_id: int) -> Queue:
    """Leases and assignments change under this lock, so that no two people are dealt one place."""
    return Queue.objects.select_related("rubric").select_for_update(no_key=True, of=["self"]).get(pk=queue_id)


def deal(queue: Queue, annotator: Annotator, *, tab: UUID) -> Hand:
    """Renew what the tab holds, drop what has gone to others, and fill it up. The caller holds the queue's lock.

    An item that is only loaded ahead is a weak claim: someone with nothing to show takes it.
    """
    policy = QueuePolicy.load()
    held = list(queue.tasks.filter(annotator=annotator, tab=tab).order_by("slot"))
    best = openings(queue, annotator, limit=HAND, tab=tab)
    available = {
        opening.item_id: opening
        for place, opening in enumerate(best)
        if opening.claim == Claim.NONE or (place == 0 and opening.claim != Claim.HELD)
    }
    hand = [task for task in held if task.gold or available.pop(task.item_id, None) is not None]
    for opening in available.values():
        if len(hand) < HAND:
            hand.append(opening.task(queue, annotator))
            if random.random() < policy.gold_share:
                hand += _gold_check(queue, annotator, besides=hand)

    dropped = [task for task in held if task not in hand]
    for task in dropped:
        task.tab = task.slot = task.leased_until = None
    leased_until = timezone.now() + timedelta(minutes=policy.lease_minutes)
    for slot, task in enumerate(hand):
        task.tab, task.slot, task.leased_until = tab, slot, leased_until
    lease = ["tab", "slot", "leased_until"]
    Task.objects.bulk_create(hand + dropped, update_conflicts=True, unique_fields=["id"], update_fields=lease)
    return Hand(hand, blocked=any(opening.claim == Claim.HELD for opening in best))


def skipped_tasks(queue: Queue, annotator: Annotator) -> QuerySet[Task]:
    """What the person skipped and nobody has finished since."""
    return queue.tasks.filter(annotator=annotator, skipped=True, gold=False, item__in=_unfinished(queue).values("item"))


def take_back_skips(queue: Queue, annotator: Annotator) -> None:
    skipped_tasks(queue, annotator).update(skipped=False, decided_at=None)


def _unfinished(queue: Queue) -> QuerySet[QueueItem]:
    labels = Label.objects.filter(
        rubric=queue.rubric_id, item=OuterRef("item"), kind=Label.Kind.BLIND, replaced_at=None
    )
    return queue.items.filter(~Exists(labels) | Q(labels_needed=2) & ~Exists(labels[1:]))


def _gold_check(queue: Queue, annotator: Annotator, *, besides: list[Task]) -> list[Task]:
    """One gold item that this person has never seen, and that the queue does not want their own label for."""
    theirs = {"item": OuterRef("item"), "annotator": annotator}
    unseen = Gold.objects.filter(
        ~Exists(Label.objects.filter(rubric=queue.rubric_id, **theirs)),
        ~Exists(Task.objects.filter(queue=queue, **theirs)),
        ~Exists(_unfinished(queue).filter(item=OuterRef("item"))),
        rubric=queue.rubric_id,
    ).exclude(item__in=[task.item_id for task in besides])
    item_ids = unseen.order_by("?").values_list("item", flat=True)
    return [new_task(queue, annotator, item_id, gold=True) for item_id in item_ids[:1]]
