"""What the live view and the offloading server share of HTTP."""

import ipaddress
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from edgeship.errors import EdgeshipError


class Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, handler: type["Handler"]) -> None:
        try:
            super().__init__((host, port), handler)
        except OSError as error:
            raise EdgeshipError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
        self.url = f"http://{self.server_address[0]!s}:{self.server_port}/"

    @contextmanager
    def in_background(self) -> Iterator[Self]:
        with self:
            threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
            try:
                yield self
            finally:
                self.shutdown()


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # The other side has gone.
            super().handle()

    def parse_request(self) -> bool:
        """A site can point its own name at loopback, and its page could then use this server."""
        if not super().parse_request():
            return False
        own = str(self.server.server_address[0])
        if ipaddress.ip_address(own).is_loopback and self.headers.get("Host", "").partition(":")[0] not in (
            "localhost",
            own,
        ):
            self.send_error(403)
            return False
        return True

    def answer(self, media_type: str, body: bytes, whole: bool = True) -> None:
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Cache-Control", "no-store")
        if whole:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *message: Any) -> None:
        pass
