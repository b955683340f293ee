"""Has traffic stopped, or is it only night? The same hours of earlier weeks say which."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import pairwise

from django.utils import timezone

from evalhub.metrics.rollups import SLOT

WEEK = timedelta(days=7)
# Chance leaves a period that usually holds 20 answers empty about once in 500 million times.
MISSED_ANSWERS = 20
# One upload that comes later than last week's is not an outage.
MISSED_SLOTS = 2
STEADY_GAP = timedelta(hours=1)


def is_silent(heartbeats: Mapping[datetime, int], now: datetime, shortest: timedelta) -> bool:
    """`heartbeats` holds the count of arrivals for each five minutes that had any."""
    if not heartbeats:
        return False
    first, since = min(heartbeats), max(heartbeats) + SLOT
    if now - since < shortest:
        return False
    # In local time, a week back is the same hour on the clock even across a change to summer time.
    since, now = timezone.localtime(since), timezone.localtime(now)
    if weeks := [back for back in (WEEK, 2 * WEEK) if since - back >= first]:
        return all(_was_busy(heartbeats, since - back, min(now - back, since)) for back in weeks)
    # With no week to compare with, a weekend can't be told from an outage, unless traffic has never paused.
    longest_gap = max((later - earlier for earlier, later in pairwise(sorted(heartbeats))), default=timedelta.max)
    if since - first < timedelta(days=1) or longest_gap > STEADY_GAP or now - since < 2 * longest_gap:
        return False
    return _was_busy(heartbeats, since - timedelta(days=1), now - timedelta(days=1))


def _was_busy(heartbeats: Mapping[datetime, int], start: datetime, end: datetime) -> bool:
    counts = [answers for slot, answers in heartbeats.items() if start <= slot <= end - SLOT]
    return len(counts) >= MISSED_SLOTS and sum(counts) >= MISSED_ANSWERS
