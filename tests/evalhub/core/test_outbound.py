import socket
import threading
import time
from contextlib import suppress

import httpx2
import pytest

from evalhub.core.outbound import ALLOW_VARIABLE, BlockedAddressError, http_client, is_allowed, retry_after


@pytest.fixture(autouse=True)
def nothing_allowed(monkeypatch):
    monkeypatch.delenv(ALLOW_VARIABLE, raising=False)


def get(url):
    with http_client(guarded=True, timeout=5) as client:
        return client.get(url)


# These two only ask the pure check; no socket opens.
@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::a00:1"),
    ],
)
def test_a_private_address_is_refused_however_it_is_wrapped(address):
    assert not is_allowed("example.test", address)


def test_public_addresses_and_what_the_operator_lists_are_allowed(monkeypatch):
    monkeypatch.setenv(ALLOW_VARIABLE, "10.1.0.0/16, Models.internal")
    assert is_allowed("example.test", "93.184.216.34")
    assert is_allowed("example.test", "10.1.2.3")
    assert is_allowed("models.internal", "192.168.1.1")
    assert not is_allowed("example.test", "10.2.0.1")
    assert not is_allowed("models.internal.example.test", "192.168.1.1")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433"])
def test_no_spelling_of_loopback_reaches_the_server(fake_server, host):
    with pytest.raises(BlockedAddressError, match=ALLOW_VARIABLE):
        get(f"http://{host}:{fake_server.port}/")
    assert fake_server.received == []


def test_the_socket_opens_to_the_address_that_was_checked(fake_server, monkeypatch):
    monkeypatch.setenv(ALLOW_VARIABLE, "127.0.0.1")
    asked, resolve = [], socket.getaddrinfo

    def resolve_to_our_server(host, *args, **kwargs):
        asked.append(host)
        return resolve("127.0.0.1", *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_to_our_server)
    assert get(f"http://hook.test:{fake_server.port}/").text == "ok"
    assert asked == ["hook.test", "127.0.0.1"]
    assert fake_server.received[0].headers["host"] == f"hook.test:{fake_server.port}"


def test_a_redirect_is_returned_and_not_followed(fake_server, monkeypatch):
    monkeypatch.setenv(ALLOW_VARIABLE, "127.0.0.0/8")
    fake_server.respond = lambda request: (302, "", {"Location": f"{fake_server.url}/next"})
    assert (get(fake_server.url).status_code, len(fake_server.received)) == (302, 1)


def test_a_reply_that_drips_for_ever_times_out():
    def drip():
        with suppress(OSError), listener.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            while peer.send(b" "):
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener, http_client(guarded=False, timeout=0.5) as client:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(httpx2.ReadTimeout):
            client.get(f"http://127.0.0.1:{listener.getsockname()[1]}/")


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}, 3600),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert retry_after(httpx2.Headers(headers)) == seconds
