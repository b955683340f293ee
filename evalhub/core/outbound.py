"""HTTP clients for calls that leave EvalHub.

A URL typed in the browser may reach a private address only where the operator has allowed it. The check is made on
the resolved address as the socket opens, and the socket opens to that very address, so neither a second DNS answer
nor an unusual spelling of a host gets round it.
"""

import logging
import os
import socket
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any, cast

import httpcore2
import httpx2

ALLOW_VARIABLE = "EVALHUB_ALLOW_PRIVATE_HOSTS"
MAX_REPLY_BYTES = 256 * 1024 * 1024  # Room for the results of a full batch.
_NAT64 = ip_network("64:ff9b::/96")

# It logs every URL at INFO, and a Slack webhook's URL is its secret.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class BlockedAddressError(Exception):
    """The host is private and the operator has not allowed it."""


def is_allowed(host: str, address: str) -> bool:
    """Whether a URL typed in the browser may connect to `address`, which `host` resolved to."""
    resolved = _without_tunnel(ip_address(address))
    if resolved.is_global and not (resolved.is_multicast or resolved.is_reserved or _is_site_local(resolved)):
        return True
    for entry in os.environ.get(ALLOW_VARIABLE, "").lower().replace(",", " ").split():
        try:
            if resolved in ip_network(entry, strict=False):
                return True
        except ValueError:
            if entry == host.lower():
                return True
    return False


def http_client(*, guarded: bool, timeout: float) -> httpx2.Client:
    """A thread-safe client that follows no redirect. `guarded` is for a URL that was typed in the browser."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=256)

    def bound(response: httpx2.Response) -> None:
        response.stream = _BoundedStream(cast(httpx2.SyncByteStream, response.stream), timeout)

    return httpx2.Client(
        transport=_GuardedTransport(limits) if guarded else None,
        trust_env=not guarded,  # Through a proxy, the socket's address would say nothing about the destination.
        follow_redirects=False,
        timeout=timeout,
        limits=limits,
        event_hooks={"response": [bound]},
    )


def _without_tunnel(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_site_local(address: IPv4Address | IPv6Address) -> bool:
    return isinstance(address, IPv6Address) and address.is_site_local


class _GuardedBackend(httpcore2.SyncBackend):
    def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> httpcore2.NetworkStream:
        try:
            found = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except (OSError, UnicodeError) as error:
            raise httpcore2.ConnectError(f"{host} was not found") from error
        allowed = [address for address in found if is_allowed(host, address)]
        if not allowed:
            raise BlockedAddressError(
                f"{host} is a private address. The operator can allow it in {ALLOW_VARIABLE}, and restart."
            )
        for address in allowed[:-1]:
            try:
                return super().connect_tcp(address, port, *args, **kwargs)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                continue
        return super().connect_tcp(allowed[-1], port, *args, **kwargs)


class _GuardedTransport(httpx2.HTTPTransport):
    def __init__(self, limits: httpx2.Limits) -> None:
        # httpx2 has no argument for the network backend, so the pool is built here.
        self._pool = httpcore2.ConnectionPool(
            ssl_context=httpx2.create_ssl_context(),
            max_connections=limits.max_connections,
            max_keepalive_connections=limits.max_keepalive_connections,
            keepalive_expiry=limits.keepalive_expiry,
            network_backend=_GuardedBackend(),
        )


class _BoundedStream(httpx2.SyncByteStream):
    """httpx2 times each read alone, so a server that drips bytes could hold a worker for ever."""

    def __init__(self, stream: httpx2.SyncByteStream, seconds: float) -> None:
        self._stream, self._deadline = stream, time.monotonic() + seconds

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the reply did not end in time")
            if size > MAX_REPLY_BYTES:
                raise httpx2.ReadError("the reply is too large")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def retry_after(headers: httpx2.Headers) -> float | None:
    """The seconds that a server asked us to wait, at most an hour."""
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif (written := headers.get("retry-after", "")).endswith("GMT"):
            seconds = parsedate_to_datetime(written).timestamp() - time.time()
        else:
            seconds = float(written)
    except ValueError:
        return None
    return min(seconds, 3600.0) if seconds >= 0 else None
