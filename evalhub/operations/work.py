"""How background work is going."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import django_rq
from django.conf import settings
from django.utils import timezone
from rq import Queue, Worker
from rq.job import Job

from evalhub.core.chores import Chore, all_chores
from evalhub.core.models import ChoreClock

FAILURES_SHOWN = 20
SCHEDULER_LATE = timedelta(minutes=1)


@dataclass(frozen=True)
class QueueState:
    name: str
    workers: int
    running: list[str]
    waiting: int
    waiting_since: datetime | None
    failed: int


@dataclass(frozen=True)
class Failure:
    name: str
    at: datetime | None
    error: str
    traceback: str


def queue_states() -> list[QueueState]:
    states = []
    for queue in _queues():
        running = _jobs(queue, queue.started_job_registry.get_job_ids(cleanup=False))
        oldest = next(iter(queue.get_jobs(0, 1)), None)
        states.append(
            QueueState(
                name=queue.name,
                workers=len(Worker.all(queue=queue)),
                running=[job.description or job.id for job in running],
                waiting=queue.count,
                waiting_since=oldest.enqueued_at if oldest else None,
                failed=queue.failed_job_registry.count,
            )
        )
    return states


def recent_failures() -> list[Failure]:
    failures = []
    for queue in _queues():
        for job in _jobs(queue, queue.failed_job_registry.get_job_ids(0, FAILURES_SHOWN - 1, desc=True)):
            result = job.latest_result()
            traceback = (result and result.exc_string) or "The worker ended before the job did."
            last_line = traceback.strip().splitlines()[-1]
            failures.append(Failure(job.description or job.id, job.ended_at, last_line, traceback))
    return sorted(failures, key=lambda failure: failure.at or timezone.now(), reverse=True)[:FAILURES_SHOWN]


def chore_clocks() -> list[tuple[str, Chore, ChoreClock | None]]:
    clocks = ChoreClock.objects.in_bulk()
    return [(name, chore, clocks.get(name)) for name, chore in sorted(all_chores().items())]


def scheduler_is_running() -> bool:
    due = [clock.due_at for _, _, clock in chore_clocks() if clock]
    return bool(due) and min(due) > timezone.now() - SCHEDULER_LATE


def _queues() -> list[Queue]:
    return [django_rq.get_queue(name) for name in settings.RQ_QUEUES]


def _jobs(queue: Queue, ids: list[str]) -> list[Job]:
    return [job for job in Job.fetch_many(ids, queue.connection) if job]
