"""The three kinds of process that an installation runs: web, worker and scheduler."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import django_rq
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import DatabaseError, connection
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from rq import SimpleWorker, worker_registration

from evalhub.core.chores import all_chores, fire_due
from evalhub.core.heap import freeze_heap
from evalhub.embedded.supervisor import STOP_SECONDS
from evalhub.operations.address import Address
from evalhub.operations.database import disconnect

logger = logging.getLogger(__name__)


class WebServer(BaseApplication):
    def __init__(self, address: Address) -> None:
        self.address = address
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": str(self.address),
            "worker_class": "gthread",
            "workers": settings.WEB_PROCESSES,
            # A guard call holds a thread while its model answers, and labelling must still find a free one.
            "threads": settings.WEB_THREADS,
            "preload_app": True,
            "graceful_timeout": STOP_SECONDS - 1,
            "timeout": 120,
            # The explorer's filters travel in the URL.
            "limit_request_line": 8190,
            "worker_tmp_dir": "/dev/shm" if Path("/dev/shm").is_dir() else None,
            "control_socket_disable": True,
            "logconfig_dict": settings.LOGGING,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Callable[..., Any]:
        application = get_wsgi_application()
        get_resolver().check()  # Imports every view now, so that the workers share them and no visitor waits.
        disconnect()  # A connection must not cross a fork.
        freeze_heap()
        return application


class Worker(SimpleWorker):
    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        """RQ lists a worker only at its birth, so after Redis was emptied it would be reported missing for good."""
        (self.connection if pipeline is None else pipeline).hset(self.key, mapping=self.serialize())
        worker_registration.register(self, pipeline)
        super().heartbeat(timeout, pipeline)


def work(queues: Sequence[str]) -> None:
    os.nice(5)  # On a shared machine, people and senders who are waiting on the web server go first.
    all_chores()
    connection.close()
    freeze_heap()
    django_rq.get_worker(*queues, worker_class=f"{__name__}.Worker").work(logging_level="WARNING")


def schedule() -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    while not stopping.is_set():
        try:
            fire_due()
        except DatabaseError as error:
            logger.warning("The scheduler can't reach PostgreSQL, and will keep trying: %s", error)
        finally:
            connection.close()
        stopping.wait(1)
