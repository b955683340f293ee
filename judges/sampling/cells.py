"""Loads the draw's counts as the `Cell`s that its arithmetic works on."""

from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from evalhub.core.days import day_start
from judges.models import Rubric
from judges.sampling.models import CellDay
from judges.sampling.plan import Cell
from judges.sampling.policy import SamplingPolicy

CellKey = tuple[date, str, str]
"""The day, the tenant and the intent."""

_UNNEST = "unnest(%s::date[], %s::text[], %s::text[]"
_SAME_CELL = "(cell.rubric_id, cell.day, cell.tenant, cell.intent_class) = (%s, key.day, key.tenant, key.intent)"


def cells_at(rubric: Rubric, keys: Collection[CellKey], policy: SamplingPolicy, now: datetime) -> dict[CellKey, Cell]:
    with connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT key.*, coalesce(seen, 0), coalesce(drawn, 0), coalesce(waiting, 0)
                FROM {_UNNEST}) AS key (day, tenant, intent) LEFT JOIN sampling_cellday cell ON {_SAME_CELL}""",
            [*map(list, zip(*keys, strict=True)), rubric.pk],
        )
        return _cells(rubric, cursor.fetchall(), policy, now, _usual_volumes(rubric, timezone.localdate(now)))


def open_cells(rubric: Rubric, policy: SamplingPolicy, now: datetime) -> list[Cell]:
    """Every cell that may yet draw today: those with items waiting, and those that usually have traffic."""
    today = timezone.localdate(now)
    usual = _usual_volumes(rubric, today)
    rows = CellDay.objects.filter(Q(waiting__gt=0) | Q(day=today), rubric=rubric)
    counts = [(today, *cell, 0, 0, 0) for cell in usual]
    counts += rows.values_list("day", "tenant", "intent_class", "seen", "drawn", "waiting")
    return list(_cells(rubric, counts, policy, now, usual).values())


def record_draws(rubric: Rubric, tallies: dict[CellKey, tuple[int, int, int]]) -> None:
    """Add how many items each cell has just seen, drawn and lost."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"""UPDATE sampling_cellday cell
                SET waiting = greatest(cell.waiting - key.seen, 0), seen = cell.seen + key.seen,
                    drawn = cell.drawn + key.drawn, lost = cell.lost + key.lost
                FROM {_UNNEST}, %s::int[], %s::int[], %s::int[]) AS key (day, tenant, intent, seen, drawn, lost)
                WHERE {_SAME_CELL}""",
            [*map(list, zip(*((*key, *tally) for key, tally in tallies.items()), strict=True)), rubric.pk],
        )


def _cells(
    rubric: Rubric,
    counts: Iterable[tuple[date, str, str, int, int, int]],
    policy: SamplingPolicy,
    now: datetime,
    usual: dict[tuple[str, str], int],
) -> dict[CellKey, Cell]:
    today = timezone.localdate(now)
    day_left = max(1 - (now - day_start(today)) / timedelta(days=1), 0.0)
    return {
        (day, tenant, intent): Cell(
            policy.rate(rubric, tenant),
            policy.floor,
            seen,
            drawn,
            waiting,
            usual=usual.get((tenant, intent), 0),
            day_left=day_left if day == today else 0.0,
        )
        for day, tenant, intent, seen, drawn, waiting in counts
    }


def _usual_volumes(rubric: Rubric, today: date) -> dict[tuple[str, str], int]:
    """Each cell's volume on this day last week or, where it had none, yesterday."""
    rows = CellDay.objects.filter(rubric=rubric, day__in=[today - timedelta(days=7), today - timedelta(days=1)])
    return {
        (tenant, intent): seen + waiting
        for tenant, intent, seen, waiting in rows.order_by("-day").values_list(
            "tenant", "intent_class", "seen", "waiting"
        )
    }
