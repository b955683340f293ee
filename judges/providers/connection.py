"""Which key goes to which host, and the reuse of SDK clients."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx2

from evalhub.core.outbound import http_client
from judges.providers.types import Endpoint, ProviderError

Client = TypeVar("Client")

DEFAULT_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "openai": ("OPENAI_API_KEY",),
}
_PROTOCOL_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_clients: dict["Connection", Any] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Connection:
    provider: str
    base_url: str
    timeout: float
    guarded: bool
    key: str = field(repr=False)

    @property
    def sdk_key(self) -> str:
        """Never empty, since an SDK without a key goes looking for one in the environment and on disk."""
        return self.key or "none"

    def http_client(self) -> httpx2.Client:
        client = http_client(guarded=self.guarded, timeout=self.timeout)
        if self.base_url:
            client.event_hooks["request"].append(self._send_only_our_key)
        return client

    def _send_only_our_key(self, request: httpx2.Request) -> None:
        # SDKs add headers from the environment (organisation, gateway tokens) that are meant for the vendor alone.
        for name in set(request.headers) - _PROTOCOL_HEADERS - {"anthropic-version"}:
            del request.headers[name]
        if not self.key or request.url.host != httpx2.URL(self.base_url).host:
            return
        if self.provider == "gemini":
            request.headers["x-goog-api-key"] = self.key
        else:
            request.headers["authorization"] = f"Bearer {self.key}"


def client_for(endpoint: Endpoint, build: Callable[[Connection], Client]) -> Client:
    guarded = endpoint.typed_in_browser and bool(endpoint.base_url)
    connection = Connection(endpoint.provider, endpoint.base_url, endpoint.timeout, guarded, key_for(endpoint))
    with _lock:
        if connection not in _clients:
            _clients[connection] = build(connection)
        return _clients[connection]


def key_for(endpoint: Endpoint) -> str:
    """The key to send, empty for a server that needs none. Raises `ProviderError` with what the operator must set."""
    named = endpoint.api_key_env
    if endpoint.base_url and not named:
        return ""
    if named and not named.endswith("_API_KEY"):
        raise ProviderError("api_key_env must be the name of a variable that ends in _API_KEY.", "pause")
    variables = (named,) if named else DEFAULT_KEY_VARIABLES.get(endpoint.provider, ())
    key = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")
    if not key:
        raise ProviderError(f"{' or '.join(variables)} is not set where EvalHub's workers run.", "pause")
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(f"{variables[0]} holds characters that no key has. Copy it again.", "pause")
    if endpoint.typed_in_browser:
        check_key_belongs_to_host(endpoint)
    return key


def check_key_belongs_to_host(endpoint: Endpoint) -> None:
    """Otherwise anyone who can edit a judge could have any key in the environment sent to a server of theirs."""
    if not endpoint.api_key_env:
        return
    if not endpoint.base_url:
        if endpoint.api_key_env in DEFAULT_KEY_VARIABLES.get(endpoint.provider, ()):
            return
        raise ProviderError(
            f"{endpoint.api_key_env} is not sent to {endpoint.provider} until the operator sets the judge up with "
            "`evalhub apply`. Leave the variable empty to use that provider's usual one.",
            "pause",
        )
    url, variable = httpx2.URL(endpoint.base_url), f"{endpoint.api_key_env}_URL"
    paired = httpx2.URL(os.environ.get(variable, ""))
    if (paired.scheme, paired.host, paired.port) != (url.scheme, url.host, url.port):
        raise ProviderError(
            f"{endpoint.api_key_env} is not sent to a URL typed in the browser until the operator sets "
            f"{variable}={url.scheme}://{url.netloc.decode()}, or sets the judge up with `evalhub apply`.",
            "pause",
        )
