"""Calling an address that a user gave."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer


@contextmanager
def cut_off(connection: socket.socket, *, after: float) -> Iterator[None]:
    """A timeout is for each read, so a reply that trickles in could hold a worker for ever."""

    def cut() -> None:
        with suppress(OSError):
            same.shutdown(socket.SHUT_RDWR)

    with connection.dup() as same:
        timer = Timer(after, cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
