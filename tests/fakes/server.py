import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class HttpRequest:
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


class FakeServer:
    """A threaded loopback server. `respond(HttpRequest)` gives (status, body, headers), or None to drop the call."""

    def __init__(self, respond=None, port=0):
        self.received = []
        self.closing = threading.Event()
        self.respond = respond or (lambda request: (200, "ok", {}))
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.fake = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients on purpose.
            super().handle()

    def do_POST(self):
        fake = self.server.fake
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        request = HttpRequest(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, raw)
        outcome = None
        if len(raw) == length and not fake.closing.is_set():
            fake.received.append(request)
            outcome = fake.respond(request)
        if outcome is None:
            self.close_connection = True
            return
        status, body, headers = outcome
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        kind = "text/plain" if isinstance(body, str) else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": len(payload), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_PUT = do_POST

    def log_message(self, *args):
        pass
