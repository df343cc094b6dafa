"""A TCP relay on loopback that harms one byte's passage."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class FaultyLink(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream, self.host = ("127.0.0.1", int(host.split(":")[1])), f"127.0.0.1:{self.server_address[1]}"
        self.plan(None, 0)

    def plan(self, fault, offset):
        """`fault` is "cut", "stay cut", "flip" or a function. `offset` counts the bytes of both directions."""
        self.fault, self.offset, self.passed, self.struck = fault, offset, 0, False

    def carry(self, source, sink):
        with suppress(OSError):
            while (data := bytearray(source.recv(1 << 16))) and not (self.struck and self.fault == "stay cut"):
                at, self.passed = self.offset - self.passed, self.passed + len(data)
                if self.fault and not self.struck and 0 <= at < len(data):
                    self.struck = True
                    if self.fault in ("cut", "stay cut"):
                        sink.sendall(data[:at])
                        break
                    if self.fault == "flip":
                        data[at] ^= 1
                    else:
                        self.fault()
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.upstream) as upstream:
            for end in (upstream, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            (back := threading.Thread(target=self.server.carry, args=(upstream, self.request))).start()
            self.server.carry(self.request, upstream)
            back.join()


@contextmanager
def faulty_link(host):
    with FaultyLink(host) as link:
        threading.Thread(target=link.serve_forever, args=(0.05,)).start()
        try:
            yield link
        finally:
            link.shutdown()
