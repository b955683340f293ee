"""A judge with a bad key or no credit rests, and then gets one call to see whether that has been mended."""

from datetime import timedelta

from django.utils import timezone

from evalhub.alerts.incidents import raise_alert, resolve_alert
from judges.models import Judge

PAUSE = timedelta(minutes=5)


def pause(judge: Judge, reason: str) -> None:
    Judge.objects.filter(pk=judge.pk).update(paused_until=timezone.now() + PAUSE, pause_reason=reason)
    raise_alert(f"judge-paused:{judge.pk}", f"Judge {judge.name} is paused: {reason}", priority="P2", path="/judges/")


def resume(judge: Judge) -> None:
    Judge.objects.filter(pk=judge.pk).update(paused_until=None, pause_reason="")
    resolve_alert(f"judge-paused:{judge.pk}")


def hold(judge: Judge, seconds: float) -> None:
    """Have every worker leave this judge alone for a moment."""
    until = timezone.now() + timedelta(seconds=seconds)
    Judge.objects.filter(pk=judge.pk, next_request_at__lt=until).update(next_request_at=until)
