"""A whole installation, workers included, that is ready to be sent traffic."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

from benchmarks.inside import inside
from benchmarks.visitor import client_of
from tests.installation import Installation, wait_for


@contextmanager
def receiving(folder: Path) -> Iterator[tuple[Installation, httpx2.Client]]:
    with Installation(folder / "home") as installation:
        installation.keep_servers()
        token = inside(installation, "benchmarks.stock.fill", answers=0)["token"]
        client = client_of(installation.up().url)
        client.headers["Authorization"] = f"Bearer {token}"
        yield installation, client


def let_workers_finish(installation: Installation) -> None:
    """So that their work on what EvalHub was sent does not slow whatever is timed next."""
    wait_for(lambda: not installation.sql("SELECT FROM traffic_arrival LIMIT 1"), "the workers")


def answers_stored(installation: Installation) -> int:
    return installation.sql("SELECT count(*) FROM traffic_item")[0][0]
