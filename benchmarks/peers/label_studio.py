"""Label Studio, as `label-studio start` runs it: on its own web server and SQLite."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

from benchmarks.peers import programs
from benchmarks.visitor import sign_in
from tests.installation import free_port

VERSION = "1.23.2"
EMAIL, PASSWORD = "annotator@example.com", "seven quiet herons"
NO_TELEMETRY = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
}
CHOICES = "".join(f'<Choice value="{score}"/>' for score in range(1, 6))
SCREEN = f"""<View>
    <Text name="query" value="$query"/><Text name="response" value="$response"/>
    <Choices name="score" toName="response" choice="single" showInline="true">{CHOICES}</Choices>
</View>"""


def install() -> Path:
    return programs.install("label-studio", VERSION)


@contextmanager
def running(folder: Path) -> Iterator[httpx2.Client]:
    """A client that is signed in."""
    port = str(free_port())
    url = f"http://127.0.0.1:{port}"
    command = [install() / "label-studio", "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", port]
    command += ["--username", EMAIL, "--password", PASSWORD]
    with programs.serving(command, NO_TELEMETRY | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}, folder, f"{url}/health"):
        yield sign_in(url, "/user/login/", {"email": EMAIL, "password": PASSWORD})


def create_project(client: httpx2.Client) -> int:
    return client.post("/api/projects/", json={"title": "Benchmark", "label_config": SCREEN}).json()["id"]


def import_tasks(client: httpx2.Client, project: int, json_list: bytes) -> int:
    """Returns how many were stored. The open-source edition answers once they are."""
    reply = client.post(
        f"/api/projects/{project}/import", content=json_list, headers={"Content-Type": "application/json"}
    )
    return reply.json()["task_count"]
