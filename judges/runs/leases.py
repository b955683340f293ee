"""Taking pending judgments, within each judge's limits, which all workers share."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from judges.models import Judge, Judgment, Status
from judges.rag.sharing import leaders_among

# Renewed while a call is out, so this is only how long a dead worker's items wait.
LEASE = timedelta(seconds=20)


def claim(lease: UUID, room: int) -> list[Judgment]:
    now = timezone.now()
    ready = Judge.objects.filter(Q(paused_until=None) | Q(paused_until__lte=now), next_request_at__lte=now)
    taken: list[int] = []
    for judge_id in (
        ready.filter(Exists(_due(now).filter(judge=OuterRef("pk")))).order_by("?").values_list("pk", flat=True)
    ):
        with transaction.atomic():
            if judge := ready.select_for_update(no_key=True).filter(pk=judge_id).first():
                taken += _take(judge, lease, room - len(taken), now)
    return (
        list(Judgment.objects.filter(pk__in=taken).select_related("item").order_by("priority", "id")) if taken else []
    )


def renew(lease: UUID, judgment_ids: list[int]) -> None:
    Judgment.objects.filter(pk__in=judgment_ids, lease=lease).update(leased_until=timezone.now() + LEASE)


def _due(now: datetime) -> QuerySet[Judgment]:
    return Judgment.objects.filter(Q(lease=None) | Q(leased_until__lt=now), status=Status.PENDING, due_at__lte=now)


def _take(judge: Judge, lease: UUID, room: int, now: datetime) -> list[int]:
    in_flight = judge.judgments.filter(lease__isnull=False, leased_until__gte=now).count()
    room = min(room, (1 if judge.pause_reason else judge.concurrency) - in_flight)
    if judge.requests_per_minute:
        room = min(room, max(1, judge.requests_per_minute // 60))
    if room <= 0:
        return []
    due = _due(now).filter(judge=judge).order_by("priority", "due_at").select_for_update(skip_locked=True)
    taken = leaders_among(judge, list(due.values_list("pk", flat=True)[:room]))
    Judgment.objects.filter(pk__in=taken).update(lease=lease, leased_until=now + LEASE)
    if judge.requests_per_minute:
        judge.next_request_at = now + timedelta(minutes=len(taken) / judge.requests_per_minute)
        judge.save(update_fields=["next_request_at"])
    return taken
