"""The judging job: threads wait on the models, and this thread alone talks to the database."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from uuid import uuid4

from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone

from evalhub.core.chores import chore, release_connection
from judges.batches.parking import PARKED
from judges.models import Judge, Judgment, RubricVersion, Status
from judges.runs import leases, pauses
from judges.runs.grading import Grader, subject_of
from judges.runs.results import Graded, store
from judges.runs.verdicts import STALLED, settle_stragglers

logger = logging.getLogger(__name__)

MAX_IN_FLIGHT = 256
RENEW_SECONDS = 4
STORE_SECONDS = 0.25  # Scores are stored in lots, and after their slots are filled again, which keeps a judge busy.
OUTAGE_STREAK = 10
DATABASE_PATIENCE_SECONDS = 120


class Run:
    """Keeps every judge's slots filled, until nothing is due and nothing is in flight."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self.pool, self.lease = pool, uuid4()
        self.in_flight: dict[Future[Graded], int] = {}
        self.graders: dict[tuple[int, int], Grader] = {}
        self.failure_streaks: Counter[int] = Counter()
        self.answered: list[Graded] = []
        self.renewed_at = self.stored_at = time.monotonic()

    def turn(self) -> bool:
        """Send more, and store what has come back. False once there is nothing to wait for."""
        for future in [future for future in self.in_flight if future.done()]:
            self.answered.append(future.result())
            del self.in_flight[future]
        if any(result.attempt.score is None for result in self.answered):
            self._store()  # It may pause the judge, or be due again at once.
        if time.monotonic() - self.renewed_at > RENEW_SECONDS:
            leases.renew(self.lease, list(self.in_flight.values()))
            self.renewed_at = time.monotonic()
            self.graders.clear()  # so that a changed key, price or URL takes effect
        answered = [result.judgment.pk for result in self.answered]
        for judgment in leases.claim(self.lease, MAX_IN_FLIGHT - len(self.in_flight), answered):
            self.in_flight[self.pool.submit(_grade, judgment, self._grader(judgment))] = judgment.pk
        if answered and (not self.in_flight or time.monotonic() - self.stored_at > STORE_SECONDS):
            self._store()
        release_connection()
        wait(self.in_flight, timeout=STORE_SECONDS, return_when=FIRST_COMPLETED)
        return bool(self.in_flight or answered)

    def _store(self) -> None:
        store(self.answered)
        results, self.answered, self.stored_at = self.answered, [], time.monotonic()
        self._ease_off_in_outages(results)

    def _grader(self, judgment: Judgment) -> Grader:
        key = (judgment.version_id, judgment.judge_id)
        if key not in self.graders:
            version = RubricVersion.objects.select_related("rubric").get(pk=judgment.version_id)
            self.graders[key] = Grader(version, judgment.judge)
        return self.graders[key]

    def _ease_off_in_outages(self, results: list[Graded]) -> None:
        for result in results:
            judge, error = result.grader.judge, result.attempt.error
            streak = self.failure_streaks[judge.pk] = self.failure_streaks[judge.pk] + 1 if error else 0
            if streak and streak % OUTAGE_STREAK == 0:
                pauses.hold(judge, min(streak / OUTAGE_STREAK, 30))


def _grade(judgment: Judgment, grader: Grader) -> Graded:
    return Graded(
        judgment, grader, grader.grade(subject_of(judgment.item), judgment.ordering, cut_offs=judgment.cut_off)
    )


@chore(seconds=1, queue="judging")
def judge_pending(between_turns: Callable[[], object] = lambda: None) -> None:
    with ThreadPoolExecutor(MAX_IN_FLIGHT, thread_name_prefix="judge") as pool:
        run, healthy_at = Run(pool), time.monotonic()
        while True:
            try:
                if not run.turn():
                    return
                healthy_at = time.monotonic()
            except (OperationalError, InterfaceError) as error:
                # The replies in hand are paid for, so wait out a deadlock or a restart of the database.
                if not (run.in_flight or run.answered) or time.monotonic() - healthy_at > DATABASE_PATIENCE_SECONDS:
                    raise
                logger.warning("The database failed while judging; trying again: %s", error)
                connection.close()
                time.sleep(0.5)
            else:
                between_turns()


def retry_now(judgments: QuerySet[Judgment]) -> None:
    """Give stalled work another go at once, as when someone has just mended a key."""
    pending = judgments.filter(status=Status.PENDING)
    for judge in Judge.objects.filter(pk__in=pending.values("judge")).exclude(pause_reason=""):
        pauses.resume(judge)
    pending.filter(STALLED, due_at__lt=PARKED).update(failures=0, due_at=timezone.now())


def judge_until_done(judgments: QuerySet[Judgment], report: Callable[[int], object] = lambda waiting: None) -> None:
    """Work in this process, beside any workers, until each of `judgments` is decided or has stalled."""
    waiting = judgments.filter(status=Status.PENDING, due_at__lt=PARKED).exclude(STALLED)
    checked_at = 0.0

    def check() -> None:
        nonlocal checked_at
        if time.monotonic() - checked_at > 0.5:
            checked_at = time.monotonic()
            report(waiting.count())

    while waiting.exists():
        judge_pending(check)
        if waiting.exists():
            release_connection()
            time.sleep(0.2)
    settle_stragglers()


def why_stalled(judgments: QuerySet[Judgment]) -> str:
    """A sentence on the work that is stuck, or nothing if none is."""
    stalled = judgments.filter(STALLED, status=Status.PENDING).select_related("judge")
    if (first := stalled.first()) is None:
        return ""
    judge = first.judge
    trouble = f"is paused: {judge.pause_reason}" if judge.pause_reason else f"is not answering: {first.reason}"
    return f"{stalled.count():,} calls wait, because judge {judge.name} {trouble}"
