"""Reads the rollups. Nothing here touches the table of answers."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime

from django.utils import timezone

from evalhub.core.days import day_start
from evalhub.metrics.models import TrafficRollup
from evalhub.metrics.rollups import ALL_TENANTS, Span
from evalhub.metrics.tally import Tally


def tallies(span: str, since: datetime, tenants: Sequence[str] | None = None) -> dict[datetime, Tally]:
    """By the start of each span that had answers, oldest first."""
    rows = TrafficRollup.objects.filter(
        span=span, tenant__in=tenants or [ALL_TENANTS], start__range=(since, timezone.now())
    )
    merged: dict[datetime, Tally] = defaultdict(Tally)
    for row in rows.order_by("start"):
        merged[row.start].add(row)
    return dict(merged)


def daily_tallies(since: date, tenants: Sequence[str] | None = None) -> dict[date, Tally]:
    return {timezone.localdate(start): tally for start, tally in tallies(Span.DAY, day_start(since), tenants).items()}


def latest_traffic_day(tenants: Sequence[str] | None = None) -> date | None:
    days = TrafficRollup.objects.filter(span=Span.DAY, tenant__in=tenants or [ALL_TENANTS], start__lte=timezone.now())
    start = days.order_by("-start").values_list("start", flat=True).first()
    return timezone.localdate(start) if start else None


def known_tenants(tenants: Sequence[str] | None = None) -> list[str]:
    """The tenants that have sent answers, within a person's limit."""
    if tenants:
        return sorted(tenants)
    days = TrafficRollup.objects.filter(span=Span.DAY).exclude(tenant=ALL_TENANTS)
    return list(days.order_by("tenant").values_list("tenant", flat=True).distinct())
