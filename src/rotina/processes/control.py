"""A run's stop switch and its time limit."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator


class HaltedError(Exception):
    """The run was ended from outside: `timeout`, `stopped` or `shutdown`."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


class Control:
    """Time is monotonic, so neither the machine's sleep nor a clock step counts against the limit."""

    def __init__(self, seconds: float | None = None) -> None:
        self.cause: str | None = None
        self._deadline: float | None = None
        self._listeners: list[Callable[[], None]] = []
        self._lock = threading.Lock()
        if seconds is not None:
            self.allow(seconds)

    def allow(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def halt(self, cause: str) -> None:
        """Safe from any thread. The first cause stands."""
        with self._lock:
            if self.cause is None:
                self.cause = cause
                for listener in self._listeners:
                    listener()

    def check(self) -> float | None:
        """Raise if the run must end; otherwise the seconds that it has left."""
        left = None if self._deadline is None else self._deadline - time.monotonic()
        if left is not None and left <= 0:
            self.halt("timeout")
        if self.cause:
            raise HaltedError(self.cause)
        return left

    def listen(self, listener: Callable[[], None]) -> None:
        with self._lock:
            self._listeners.append(listener)

    def unlisten(self, listener: Callable[[], None]) -> None:
        with self._lock:
            self._listeners.remove(listener)

    @contextlib.contextmanager
    def clock_stopped(self) -> Iterator[None]:
        deadline, self._deadline = self._deadline, None
        since = time.monotonic()
        try:
            yield
        finally:
            if deadline is not None:
                self._deadline = deadline + time.monotonic() - since
