"""Taking pending judgments, within each judge's limits, which all workers share."""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from judges.models import Judge, Judgment
from judges.rag.methods import METHODS
from judges.rag.sharing import leaders_among

# Renewed while a call is out, so this is only how long a dead worker's items wait.
LEASE = timedelta(seconds=20)

# A judge's slots stand empty while a claim runs, so it is written in SQL, with few round trips.
_DUE = """
    judges_judgment judgment WHERE judge_id = {judge} AND status = 'pending' AND due_at <= %(now)s
        AND (lease IS NULL OR leased_until < %(now)s)
"""
# Locked in order, so that two workers neither deadlock nor count the same free slot.
_READY_JUDGES = f"""
    SELECT * FROM judges_judge judge
    WHERE (paused_until IS NULL OR paused_until <= %(now)s) AND next_request_at <= %(now)s
        AND EXISTS (SELECT FROM {_DUE.format(judge="judge.id")})
    ORDER BY id FOR NO KEY UPDATE
"""
_NEXT_IN_LINE = f"""
    SELECT id, (SELECT method FROM judges_rubricversion WHERE id = version_id) FROM {_DUE.format(judge="%(judge)s")}
    ORDER BY priority, due_at
    LIMIT greatest(0, least(%(room)s, %(slots)s - (
        SELECT count(*) FROM judges_judgment
        WHERE judge_id = %(judge)s AND lease IS NOT NULL AND leased_until >= %(now)s AND id <> ALL (%(answered)s)
    )))
    FOR UPDATE OF judgment SKIP LOCKED
"""


def claim(lease: UUID, room: int, answered: Sequence[int] = ()) -> list[Judgment]:
    """`answered` are the caller's judgments whose replies are in and not yet stored. They hold no slot."""
    now = timezone.now()
    taken: list[int] = []
    with transaction.atomic():
        judges = list(Judge.objects.raw(_READY_JUDGES, {"now": now}))
        for judge in random.sample(judges, len(judges)):
            taken += _next_in_line(judge, room - len(taken), now, answered)
        if not taken:
            return []
        Judgment.objects.filter(pk__in=taken).update(lease=lease, leased_until=now + LEASE)
    claimed = list(Judgment.objects.filter(pk__in=taken).select_related("item").order_by("priority", "id"))
    by_id = {judge.pk: judge for judge in judges}
    for judgment in claimed:
        judgment.judge = by_id[judgment.judge_id]
    return claimed


def renew(lease: UUID, judgment_ids: list[int]) -> None:
    Judgment.objects.filter(pk__in=judgment_ids, lease=lease).update(leased_until=timezone.now() + LEASE)


def _next_in_line(judge: Judge, room: int, now: datetime, answered: Sequence[int]) -> list[int]:
    if judge.requests_per_minute:
        room = min(room, max(1, judge.requests_per_minute // 60))
    slots = 1 if judge.pause_reason else judge.concurrency
    with connection.cursor() as cursor:
        limits: dict[str, Any] = {"room": room, "slots": slots, "answered": list(answered)}
        cursor.execute(_NEXT_IN_LINE, {"judge": judge.pk, "now": now, **limits})
        methods = dict(cursor.fetchall())
    taken = leaders_among(judge, list(methods)) if METHODS.keys() & methods.values() else list(methods)
    if taken and judge.requests_per_minute:
        judge.next_request_at = now + timedelta(minutes=len(taken) / judge.requests_per_minute)
        judge.save(update_fields=["next_request_at"])
    return taken
