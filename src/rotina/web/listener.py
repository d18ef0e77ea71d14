"""A home's one listening socket, and how another process finds it."""

import contextlib
import fcntl
import os
import socket
from collections.abc import Iterator
from typing import IO

from rotina.home import Home
from rotina.model.errors import RefusedError
from rotina.service.scheduler import polling

DEFAULT_PORT = 7684

_LOOPBACK = "127.0.0.1"
_LOCK = "web.lock"  # locked by the server, and holds its port
_SECONDS_TO_BIND = 5


def address(port: int) -> str:
    return f"http://{_LOOPBACK}:{port}"


@contextlib.contextmanager
def listening(home: Home, port: int | None) -> Iterator[socket.socket | None]:
    """None if this home is served already."""
    with open(home.path(_LOCK), "a") as lock:
        # `port_of` may have the lock for a moment.
        if not any(_take(lock, fcntl.LOCK_EX) for _ in polling(0.05)):
            yield None
            return
        lock.truncate(0)
        with _bound(DEFAULT_PORT if port is None else port) as bound:
            print(bound.getsockname()[1], file=lock, flush=True)
            yield bound


def port_of(home: Home) -> int:
    with open(home.path(_LOCK), "a+") as lock:
        for _ in polling(_SECONDS_TO_BIND):
            if _take(lock, fcntl.LOCK_SH):
                break
            lock.seek(0)
            if port := lock.read().strip():
                return int(port)
    raise RefusedError("The page is not up. `rotina web` starts it.")


def _take(lock: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _bound(port: int) -> socket.socket:
    try:
        bound = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise RefusedError(f"Cannot listen on port {port}: {cause}. Choose another with --port N.") from None
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound
