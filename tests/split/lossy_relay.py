"""A UDP relay on loopback that really drops datagrams. The benchmark uses it too."""

import select
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np


@contextmanager
def served(split, *options):
    """`edgeship split serve` in a process of its own. Yields its port."""
    arguments = [sys.executable, "-m", "edgeship", "split", "serve", str(split), "--port", "0", *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline().removeprefix("Listening on 127.0.0.1:").split()[0])
        finally:
            server.terminate()
            server.communicate()


@contextmanager
def relay(server_port, loss, answer_loss=0.0):
    """Yields the address to send to."""
    stop, random = threading.Event(), np.random.default_rng(0)

    def forward():
        sender = None
        while not stop.is_set():
            if select.select([link], [], [], 0.05)[0]:
                datagram, source = link.recvfrom(2000)
                answering = source[1] == server_port
                sender = sender if answering else source
                if random.random() >= (answer_loss if answering else loss):
                    link.sendto(datagram, sender if answering else ("127.0.0.1", server_port))

    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 << 20)
        link.bind(("127.0.0.1", 0))
        (thread := threading.Thread(target=forward)).start()
        try:
            yield f"127.0.0.1:{link.getsockname()[1]}"
        finally:
            stop.set()
            thread.join()
