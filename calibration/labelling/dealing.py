"""Keeps a browser tab supplied: one item on screen and a few loaded ahead, each under a lease."""

import random
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pydantic_core import to_json

from calibration.labelling.models import Task
from calibration.labelling.openings import Claim, new_task, openings
from calibration.models import Annotator, Label, Queue, QueueItem
from calibration.queues.models import Gold
from calibration.queues.policy import QueuePolicy
from evalhub.core.rows import execute, select
from judges.models import Rubric

HAND = 3

_LEASE = """
    INSERT INTO labelling_task (
        queue_id, annotator_id, tab, leased_until, assigned, skipped, id, item_id, gold, shown_order, slot
    )
    SELECT %s, %s, %s, %s, false, false, id, item, gold, shown, ordinality - 1
    FROM ROWS FROM (json_to_recordset(%s) AS (id uuid, item int8, gold bool, shown text)) WITH ORDINALITY
    ON CONFLICT (id) DO UPDATE SET tab = excluded.tab, slot = excluded.slot, leased_until = excluded.leased_until
"""


@dataclass(frozen=True)
class Hand:
    tasks: list[Task]
    blocked: bool = False
    """There is more that this person could label, but others hold it."""


def lock(queue_id: int) -> Queue:
    """Leases and assignments change under this lock, so that no two people are dealt one place."""
    for queue in select(Queue, "WHERE id = %s FOR NO KEY UPDATE", queue_id):
        (queue.rubric,) = select(Rubric, "WHERE id = %s", queue.rubric_id)
        return queue
    raise Queue.DoesNotExist


def deal(queue: Queue, annotator: Annotator, *, tab: UUID) -> Hand:
    """Renew what the tab holds, drop what has gone to others, and fill it up. The caller holds the queue's lock.

    An item that is only loaded ahead is a weak claim: someone with nothing to show takes it.
    """
    policy = QueuePolicy.load()
    held = select(
        Task, "WHERE queue_id = %s AND annotator_id = %s AND tab = %s ORDER BY slot", queue.pk, annotator.pk, tab
    )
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

    if dropped := [task.pk for task in held if task not in hand]:
        Task.objects.filter(pk__in=dropped).update(tab=None, slot=None, leased_until=None)
    leases = [{"id": task.pk, "item": task.item_id, "gold": task.gold, "shown": task.shown_order} for task in hand]
    leased_until = timezone.now() + timedelta(minutes=policy.lease_minutes)
    execute(_LEASE, queue.pk, annotator.pk, tab, leased_until, to_json(leases).decode())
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
