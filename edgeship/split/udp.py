"""The sockets of the sender and the server."""

import socket
from urllib.parse import urlsplit

from edgeship.errors import EdgeshipError

LARGEST_UDP = 65535
BUFFER_BYTES = 8 << 20


def listen(host: str, port: int) -> socket.socket:
    try:
        link, address = _socket(host, port)
        link.bind(address)
    except OSError as error:
        raise EdgeshipError(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another.") from None
    return link


def connect(host_and_port: str) -> socket.socket:
    try:
        parts = urlsplit(f"//{host_and_port}")
        if not parts.hostname or not parts.port:
            raise ValueError
        link, address = _socket(parts.hostname, parts.port)
        link.connect(address)
    except ValueError:
        raise EdgeshipError(f"{host_and_port} is not HOST:PORT, such as 127.0.0.1:9000.") from None
    except OSError as error:
        raise EdgeshipError(f"Cannot send to {host_and_port}: {error.strerror}.") from None
    return link


def _socket(host: str, port: int) -> tuple[socket.socket, tuple]:
    # IPv4 first, so that `localhost` finds a server on its default address.
    family, kind, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))
    link = socket.socket(family, kind)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
    return link, address
