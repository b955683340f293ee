"""How far a queue has come. It is always worked out from the labels, so it can't fall out of step with them."""

from dataclasses import dataclass

from django.db import connection

from calibration.models import Queue

# A second label is waited for only if there is a second person: an annotator, or an admin who has joined in.
_PROGRESS = """
WITH team AS (
    SELECT greatest(count(*), 1) AS size
    FROM accounts_user account
    WHERE is_active AND (role = 'annotator' OR role = 'admin' AND id IN (
        SELECT annotator.user_id
        FROM calibration_label label JOIN calibration_annotator annotator ON annotator.id = label.annotator_id
        WHERE label.queue_id = %(queue)s AND label.kind = 'blind'
    ))
), entries AS MATERIALIZED (
    SELECT least(labels_needed, team.size) AS needed, (
        SELECT count(*) FROM calibration_label label
        WHERE label.rubric_id = %(rubric)s AND label.item_id = entry.item_id
            AND label.kind = 'blind' AND label.replaced_at IS NULL
    ) AS given
    FROM calibration_queueitem entry, team
    WHERE entry.queue_id = %(queue)s AND entry.stratum <> 'requested'
)
SELECT coalesce(sum(least(given, needed)), 0)::int, coalesce(sum(needed), 0)::int FROM entries
"""


@dataclass(frozen=True)
class Progress:
    """In labels, of the random sample alone. "Can't be judged" counts as a label."""

    done: int
    total: int

    @property
    def left(self) -> int:
        return self.total - self.done


def progress_of(queue: Queue) -> Progress:
    with connection.cursor() as cursor:
        cursor.execute(_PROGRESS, {"queue": queue.pk, "rubric": queue.rubric_id})
        return Progress(*cursor.fetchone())


def is_done(queue: Queue) -> bool:
    """Whether every item of the sample has its labels. Adjudications and requested items are not waited for."""
    return progress_of(queue).left == 0
