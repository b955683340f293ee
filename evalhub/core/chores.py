"""Background work. What is pending is always a row, and a chore looks for such rows, so Redis may be emptied freely."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import TypeVar

import django_rq
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from redis import RedisError

from evalhub.core.models import ChoreClock

logger = logging.getLogger(__name__)
Work = TypeVar("Work", bound=Callable[[], object])

# A worker that dies between taking a job and clearing its mark delays that chore by this many seconds.
WAITING_MARK_SECONDS = 60


@dataclass(frozen=True)
class Chore:
    work: Callable[[], object]
    every: timedelta
    queue: str


_chores: dict[str, Chore] = {}


def chore(*, seconds: float, queue: str = "chores") -> Callable[[Work], Work]:
    """Run a function this often. It must bear being run twice at once, and being killed.

    Its module is listed in `settings.CHORE_MODULES`.
    """

    def register(work: Work) -> Work:
        _chores[_name(work)] = Chore(work, timedelta(seconds=seconds), queue)
        return work

    return register


def all_chores() -> dict[str, Chore]:
    for module in settings.CHORE_MODULES:
        import_module(module)
    return _chores


def fire_due() -> list[str]:
    """Enqueue each chore whose time has come. Of several schedulers, one moves its clock and so fires it."""
    now = timezone.now()
    due_at = dict(ChoreClock.objects.values_list("name", "due_at"))
    fired = []
    for name, job in all_chores().items():
        if name not in due_at:
            due_at[name] = ChoreClock.objects.get_or_create(name=name, defaults={"due_at": now})[0].due_at
        clock = ChoreClock.objects.filter(name=name, due_at=due_at[name])
        if due_at[name] <= now and clock.update(due_at=now + job.every):
            _enqueue(name)
            fired.append(name)
    return fired


def wake(work: Callable[[], object]) -> None:
    """Run a chore as soon as this transaction commits, without waiting for its turn."""
    transaction.on_commit(lambda: _enqueue(_name(work)))


def run_chore(name: str) -> None:
    """The one RQ job."""
    job = all_chores()[name]
    django_rq.get_connection(job.queue).delete(_waiting_mark(name))
    try:
        job.work()
        ChoreClock.objects.filter(name=name).update(finished_at=timezone.now())
    finally:
        connection.close()


def release_connection() -> None:
    """Hand the database connection back to the pool before waiting for a model."""
    if not connection.in_atomic_block:
        connection.close()


def _enqueue(name: str) -> None:
    queue = django_rq.get_queue(_chores[name].queue)
    try:
        if queue.connection.set(_waiting_mark(name), 1, nx=True, ex=WAITING_MARK_SECONDS):
            queue.enqueue(run_chore, name, description=name, result_ttl=0, failure_ttl=24 * 3600)
    except RedisError as error:
        logger.warning("Redis is out of reach, so %s waits for its next turn: %s", name, error)


def _name(work: Callable[[], object]) -> str:
    return f"{work.__module__}.{work.__name__}"


def _waiting_mark(name: str) -> str:
    return f"evalhub:waiting:{name}"
