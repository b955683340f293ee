"""Keep a set of `evalhub` commands running, and make sure that none outlives its supervisor."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

from evalhub.embedded.servers import Servers, python_module

logger = logging.getLogger(__name__)

SUPERVISED = "EVALHUB_SUPERVISED"
# Under the 10 s that Docker and Cloud Run allow. Work that is cut short is still a pending row.
STOP_SECONDS = 6
LONGEST_PAUSE_SECONDS = 30


def follow_supervisor() -> bool:
    """In a supervised command, arrange to die with the supervisor. Returns whether this command is one."""

    def watch() -> None:
        os.read(0, 1)  # The supervisor never writes to this pipe, which closes when it ends, however it ends.
        os.killpg(os.getpid(), signal.SIGKILL)  # The supervisor made this command a group of its own.

    if not os.environ.pop(SUPERVISED, None):
        return False
    threading.Thread(target=watch, name="lifeline", daemon=True).start()
    return True


class Child:
    def __init__(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        self.arguments = arguments
        self.env = env
        self.process: subprocess.Popen[bytes] | None = None
        self.started_at = self.due_at = self.pause = 0.0

    def tend(self) -> None:
        """Start the command if it is due, and plan its restart if it has died."""
        now = time.monotonic()
        if self.process is None and now >= self.due_at:
            self.started_at = now
            self.process = subprocess.Popen(
                python_module("evalhub", *self.arguments), env=self.env, stdin=subprocess.PIPE, start_new_session=True
            )
        elif self.process and (status := self.process.poll()) is not None:
            self.kill()
            short_lived = now - self.started_at < LONGEST_PAUSE_SECONDS
            self.pause = min(2 * self.pause or 0.25, LONGEST_PAUSE_SECONDS) if short_lived else 0
            self.due_at = now + self.pause
            logger.warning("`%s` ended with status %s. Restarting it.", " ".join(self.arguments), status)

    def kill(self) -> None:
        """End the command and whatever it forked."""
        if self.process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()
            self.process = None


class Supervisor:
    def __init__(self, commands: Iterable[Sequence[str]], env: Mapping[str, str]) -> None:
        self.children = [Child(arguments, {**os.environ, **env, SUPERVISED: "1"}) for arguments in commands]
        self.servers = Servers()
        self.stopping = False

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            signal.signal(signal.SIGHUP, self._stop)
        return self

    def tend(self) -> bool:
        """One round of restarts, and a short rest. False once a signal has asked to stop."""
        if not self.servers.is_kept():
            self.servers.revive()
        for child in self.children:
            child.tend()
        time.sleep(0.2)
        return not self.stopping

    def __exit__(self, *_: object) -> None:
        running = [child.process for child in self.children if child.process]
        for process in running:
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
        for child in self.children:
            child.kill()

    def _stop(self, *_: object) -> None:
        self.stopping = True
