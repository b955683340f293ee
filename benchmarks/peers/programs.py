"""Install a peer in a virtual environment of its own, and run it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from evalhub.embedded.programs import programs_folder
from tests.installation import wait_for


def install(package: str, version: str, *pins: str) -> Path:
    """The folder of the peer's commands. It is downloaded once, and kept beside the embedded servers' programs."""
    venv = programs_folder() / "peers" / f"{package}-{version}"
    finished = venv / ".installed"
    if not finished.exists():
        print(f"Installing {package} {version} in {venv}, once.", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, venv], check=True)
        subprocess.run([*uv, "pip", "install", "--python", venv, f"{package}=={version}", *pins], check=True)
        finished.touch()
    return venv / "bin"


@contextmanager
def serving(command: list[str | Path], settings: dict[str, str], folder: Path, health_url: str) -> Iterator[None]:
    """The peer sees none of the caller's environment, and its home is `folder`."""
    folder.mkdir()
    log = folder / "output.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env={"PATH": os.defpath, "HOME": str(folder), "LANG": "C.UTF-8", **settings},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def answers() -> bool:
        assert process.poll() is None, log.read_text()
        with suppress(httpx2.TransportError):
            return httpx2.get(health_url, verify=False).is_success
        return False

    try:
        wait_for(answers, health_url, seconds=600)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # Its data is thrown away.
        process.wait()
