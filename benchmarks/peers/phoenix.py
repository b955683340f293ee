"""Phoenix, as `phoenix serve` runs it: on SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2

from benchmarks.peers import programs
from benchmarks.visitor import client_of
from tests.installation import free_port

VERSION = "20.26.1"
# It does not start with a later OpenTelemetry.
PINS = [f"opentelemetry-{part}==1.45.0" for part in ("sdk", "exporter-otlp", "proto")]
NO_TELEMETRY = {
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
}


def install() -> Path:
    return programs.install("arize-phoenix", VERSION, *PINS)


@contextmanager
def running(folder: Path) -> Iterator[httpx2.Client]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = NO_TELEMETRY | {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_GRPC_PORT": str(free_port()),
        "PHOENIX_WORKING_DIR": str(folder),
    }
    with programs.serving([install() / "phoenix", "serve"], settings, folder, f"{url}/healthz"):
        yield client_of(url)


def spans_stored(folder: Path) -> int:
    """Phoenix acknowledges a request before it stores the spans, so its database is asked."""
    with closing(sqlite3.connect(folder / "phoenix.db")) as database:
        return database.execute("SELECT count(*) FROM spans").fetchone()[0]
