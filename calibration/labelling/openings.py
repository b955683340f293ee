"""Which of a queue's items one person could label next, best first."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from uuid import UUID

from django.db import connection
from django.utils import timezone

from calibration.labelling.models import Task
from calibration.labels.sides import ORDERS
from calibration.models import Annotator, Queue


class Claim(IntEnum):
    """The strongest claim that stands between this person and an item."""

    NONE = 0
    LOADED_AHEAD = 1
    OWN_OTHER_TAB = 2
    HELD = 3


@dataclass(frozen=True)
class Opening:
    item_id: int
    claim: Claim
    task_id: UUID | None
    shown_order: str | None

    def task(self, queue: Queue, annotator: Annotator) -> Task:
        """Unsaved. It has the id and the order of the task that this person had for the item, if they had one."""
        if self.task_id is None:
            return new_task(queue, annotator, self.item_id)
        order = self.shown_order or ""
        return Task(id=self.task_id, queue=queue, annotator=annotator, item_id=self.item_id, shown_order=order)


def new_task(queue: Queue, annotator: Annotator, item_id: int, *, gold: bool = False) -> Task:
    order = random.choice(ORDERS) if queue.rubric.scale_name == "pairwise" else ""
    return Task(queue=queue, annotator=annotator, item_id=item_id, shown_order=order, gold=gold)


# It reads one queue's rows, and their labels by index, so the size of the tables does not matter.
_OPENINGS = """
WITH wanting AS MATERIALIZED (
    SELECT entry.item_id, entry.position, entry.stratum, entry.labels_needed - given.labels AS wanted, given.people
    FROM calibration_queueitem entry, LATERAL (
        SELECT count(*) AS labels, coalesce(array_agg(annotator_id), '{}') AS people
        FROM calibration_label
        WHERE rubric_id = %(rubric)s AND item_id = entry.item_id AND kind = 'blind' AND replaced_at IS NULL
    ) given
    WHERE entry.queue_id = %(queue)s AND given.labels < entry.labels_needed AND %(me)s <> ALL (given.people)
), others AS MATERIALIZED (
    SELECT item_id, annotator_id, assigned OR slot = 0 AS firm
    FROM labelling_task
    WHERE queue_id = %(queue)s AND annotator_id <> %(me)s AND (assigned OR leased_until > %(now)s)
), mine AS MATERIALIZED (
    SELECT id, item_id, shown_order, assigned, skipped, slot,
        tab = %(tab)s AS here, leased_until > %(now)s AND tab IS DISTINCT FROM %(tab)s AS elsewhere
    FROM labelling_task
    WHERE queue_id = %(queue)s AND annotator_id = %(me)s AND (decided_at IS NULL OR skipped)
), claimed AS (
    SELECT wanting.item_id, wanting.position, wanting.stratum, wanting.wanted,
        count(others.item_id) AS claims, count(*) FILTER (WHERE others.firm) AS firm_claims
    FROM wanting LEFT JOIN others ON others.item_id = wanting.item_id AND others.annotator_id <> ALL (wanting.people)
    GROUP BY 1, 2, 3, 4
), ranked AS (
    SELECT claimed.item_id, position, mine.id, shown_order, coalesce(assigned, false) AS assigned,
        CASE WHEN here THEN slot END AS slot_here,
        CASE
            WHEN firm_claims >= wanted THEN 3
            WHEN elsewhere AND slot = 0 THEN 2
            WHEN elsewhere OR claims >= wanted THEN 1
            ELSE 0
        END AS claim
    FROM claimed LEFT JOIN mine ON mine.item_id = claimed.item_id
    WHERE skipped IS NOT TRUE
        AND (cardinality(%(tenants)s::text[]) = 0
            OR (SELECT tenant FROM traffic_item WHERE id = claimed.item_id) = ANY (%(tenants)s::text[]))
        AND (stratum <> 'requested' OR NOT EXISTS (
            SELECT FROM queues_labelrequest
            WHERE rubric_id = %(rubric)s AND item_id = claimed.item_id AND requested_by_id = %(user)s
        ))
)
SELECT item_id, claim, id, shown_order FROM ranked
ORDER BY claim = 3, slot_here, claim, assigned DESC, position, item_id
LIMIT %(limit)s
"""


def openings(
    queue: Queue, annotator: Annotator, *, tenants: Sequence[str], limit: int, tab: UUID | None = None
) -> list[Opening]:
    """Items that lack a label which this person could give, and which they have not skipped.

    What `tab` already holds comes first, then what is assigned to them, then the rest in the queue's random order.
    """
    parameters = {
        "queue": queue.pk,
        "rubric": queue.rubric_id,
        "me": annotator.pk,
        "user": annotator.user_id,
        "tenants": list(tenants),
        "tab": tab,
        "now": timezone.now(),
        "limit": limit,
    }
    with connection.cursor() as cursor:
        cursor.execute(_OPENINGS, parameters)
        return [Opening(item_id, Claim(claim), *task) for item_id, claim, *task in cursor.fetchall()]
