"""How far a queue has come. It is always worked out from the labels, so it can't fall out of step with them."""

from dataclasses import dataclass

from calibration.models import Queue
from evalhub.core.rows import execute

LABELS_OF_QUEUE = """
    calibration_label WHERE rubric_id = %(rubric)s AND kind = 'blind' AND replaced_at IS NULL
    AND item_id = ANY (ARRAY(SELECT item_id FROM calibration_queueitem WHERE queue_id = %(queue)s))
"""

# A second label is waited for only if there is a second person: an annotator, or an admin who has joined in.
_PROGRESS = f"""
WITH team AS (
    SELECT greatest(count(*), 1) AS size FROM accounts_user
    WHERE is_active AND (role = 'annotator' OR role = 'admin' AND id IN (
        SELECT user_id FROM calibration_annotator
        WHERE id = ANY (ARRAY(
            SELECT DISTINCT annotator_id FROM calibration_label WHERE queue_id = %(queue)s AND kind = 'blind'
        ))
    ))
), facts (item_id, needed, given) AS (
    SELECT item_id, least(labels_needed, (SELECT size FROM team)), 0
    FROM calibration_queueitem WHERE queue_id = %(queue)s AND stratum <> 'requested'
    UNION ALL
    SELECT item_id, 0, 1 FROM {LABELS_OF_QUEUE}
), entries AS (
    SELECT max(needed) AS needed, sum(given) AS given FROM facts GROUP BY item_id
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
    return Progress(*execute(_PROGRESS, queue=queue.pk, rubric=queue.rubric_id)[0])


def is_done(queue: Queue) -> bool:
    """Whether every item of the sample has its labels. Adjudications and requested items are not waited for."""
    return progress_of(queue).left == 0
