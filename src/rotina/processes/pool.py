"""Keepers are reused, because starting one costs many times what a small command does."""

import os
import socket
import subprocess
import sys
import threading
import time

_SCRIPT = os.path.join(os.path.dirname(__file__), "keeper.py")
_IDLE_SECONDS = 5.0


class KeeperLink:
    """The owner's end of one keeper."""

    def __init__(self, held: tuple[int, ...]) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", _SCRIPT, *map(str, held)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={},
                pass_fds=held,
                start_new_session=True,
            )
        self.idle_since = time.monotonic()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self.socket.close()
        self._process.wait()


class KeeperPool:
    def __init__(self, held: tuple[int, ...] = ()) -> None:
        """Keepers hold the descriptors in `held` open, so a lock on one lasts until the last has left."""
        self._held = held
        self._idle: list[KeeperLink] = []
        self._lock = threading.Lock()

    def take(self) -> KeeperLink:
        with self._lock:
            while self._idle:
                keeper = self._idle.pop()
                if keeper.is_alive():
                    return keeper
                keeper.close()
        return KeeperLink(self._held)

    def give_back(self, keeper: KeeperLink) -> None:
        keeper.idle_since = time.monotonic()
        with self._lock:
            self._idle.append(keeper)

    def warm(self, count: int) -> None:
        """Have keepers ready, so that runs that are about to be due do not wait for them."""
        for keeper in [self.take() for _ in range(count)]:
            self.give_back(keeper)

    def retire(self, idle_seconds: float = _IDLE_SECONDS) -> None:
        cutoff = time.monotonic() - idle_seconds
        with self._lock:
            while self._idle and self._idle[0].idle_since <= cutoff:
                self._idle.pop(0).close()

    def __enter__(self) -> "KeeperPool":
        return self

    def __exit__(self, *_: object) -> None:
        self.retire(0)
