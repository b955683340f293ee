"""A throw-away installation with generated data in it, and HTTP clients of its site."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.inside import inside
from tests.installation import Installation


@contextmanager
def stocked(answers: int, **options: Any) -> Iterator[tuple[Installation, dict[str, Any]]]:
    """The installation, with its servers running, and what `benchmarks.stock.fill` made."""
    with tempfile.TemporaryDirectory(prefix="evalhub-bench-") as folder:
        Path(folder).chmod(0o755)  # Under root, the servers run as another account.
        with Installation(Path(folder) / "home") as installation:
            installation.keep_servers()
            yield installation, inside(installation, "benchmarks.stock.fill", answers=answers, **options)


def api_client(url: str, token: str) -> httpx2.Client:
    return httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=600, trust_env=False)


def session_client(url: str, person: dict[str, Any]) -> httpx2.Client:
    return httpx2.Client(base_url=url, cookies=person["cookies"], timeout=600, trust_env=False)
