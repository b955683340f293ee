from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from django.db import connection
from django.utils import timezone

from tests.factories import make_items, make_verdicts


def score(rubric, scores, *, at=None, **verdict):
    """New items with these scores from the active version."""
    pair = {"response_b": lambda index: f"Other answer {index}."} if rubric.scale_name == "pairwise" else {}
    items = make_items(len(scores), timestamp=at or timezone.now(), **pair)
    make_verdicts(rubric.active, items, scores, **verdict)
    return items


def at_once(calls):
    """The results of calls that start together, each in a thread with its own connection."""
    start = Barrier(len(calls))

    def run(call):
        start.wait(timeout=60)
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
