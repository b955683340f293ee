"""Where the site listens."""

import os
import socket
from argparse import ArgumentParser
from dataclasses import dataclass

from django.conf import settings

from evalhub.core.errors import UserError

EVERY_INTERFACE = ("0.0.0.0", "::")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @staticmethod
    def add_arguments(parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine alone")
        parser.add_argument("--port", type=int, default=os.environ.get("PORT") or 8000, help="default: PORT, or 8000")

    def __str__(self) -> str:
        return f"{self._url_host}:{self.port}"

    @property
    def local(self) -> "Address":
        """The address by which this machine reaches the site."""
        loopback = dict(zip(EVERY_INTERFACE, ("127.0.0.1", "::1"), strict=True))
        return Address(loopback.get(self.host, self.host), self.port)

    def claim(self) -> "Address":
        """Check that the site could listen here. Port 0 becomes a free port."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            with socket.create_server((self.host, self.port), family=family) as probe:
                return Address(self.host, probe.getsockname()[1])
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            raise UserError(f"Can't listen on {self}: {cause}. Choose another --port or --host.") from error

    def answers(self) -> bool:
        try:
            socket.create_connection((self.local.host, self.port), timeout=1).close()
        except OSError:
            return False
        return True

    def allowed_hosts(self) -> list[str]:
        """The configured names, and the one that the operator asked to listen on."""
        name = socket.gethostname() if self.host in EVERY_INTERFACE else self._url_host
        return list(dict.fromkeys([*settings.ALLOWED_HOSTS, name]))

    @property
    def _url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host
