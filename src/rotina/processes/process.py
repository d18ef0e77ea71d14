"""One program under a keeper: its streams and its end."""

import contextlib
import marshal
import os
import select
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rotina.model.errors import RunError
from rotina.processes.control import Control
from rotina.processes.keeper import LENGTH, REPORT, STOP
from rotina.processes.pool import KeeperPool
from rotina.processes.sweep import MARK_VARIABLE, sweep

_READ_SIZE = 256 * 1024
_LONGEST_POLL = 3600.0


class Chunk(NamedTuple):
    data: bytes
    is_error: bool


class Process:
    """Use it in a `with` block: when that ends, so has every process that the program started.

    Reading and waiting raise `HaltedError` once the run is stopped or out of time.
    """

    def __init__(self, pool: KeeperPool, control: Control, *, leave_children: bool) -> None:
        self._pool = pool
        self._control = control
        self._leave_children = leave_children
        self._keeper = pool.take()
        self._reusable = not leave_children
        self._poller = select.poll()
        self._poller.register(self._keeper.socket, select.POLLIN)
        self._outputs: dict[int, bool] = {}  # descriptor: whether it is standard error
        self._input: int | None = None
        self._unsent = bytearray()
        self._input_is_complete = False
        self._status: int | None = None
        self._program = self._mark = ""

    def spawn(self, argv: Sequence[str], folder: str, environment: Mapping[str, str], *, only_output: bool) -> None:
        self._program, self._mark = argv[0], environment[MARK_VARIABLE]
        streams = [self._open_output(is_error=False)]
        if not only_output:
            stdin, self._input = os.pipe()
            os.set_blocking(self._input, False)
            streams += [self._open_output(is_error=True), stdin]
        body = marshal.dumps((list(argv), dict(environment), folder, self._leave_children))
        request = LENGTH.pack(len(body)) + body
        # A keeper that has just died shows as a lost one at the first read.
        with contextlib.suppress(ConnectionError):
            sent = socket.send_fds(self._keeper.socket, [request], streams)
            if sent < len(request):
                self._keeper.socket.sendall(request[sent:])
        for theirs in streams:
            os.close(theirs)
        self._control.listen(self._ask_to_stop)

    def write(self, data: bytes) -> None:
        """Never blocks: what does not fit the pipe is sent while reading."""
        self._unsent += data
        self._feed()

    def close_input(self) -> None:
        self._input_is_complete = True
        self._feed()

    def read(self, timeout: float | None = None) -> Chunk | None:
        """The next output, or None once the program has ended. Raises `TimeoutError` after `timeout`."""
        give_up = None if timeout is None else time.monotonic() + timeout
        while self._status is None:
            patience = min(self._control.check() or _LONGEST_POLL, _LONGEST_POLL)
            if give_up is not None:
                patience = min(patience, max(give_up - time.monotonic(), 0))
            ready = self._poller.poll(patience * 1000)
            if not ready and give_up is not None and time.monotonic() >= give_up:
                raise TimeoutError
            for descriptor, _ in ready:
                if descriptor == self._input:
                    self._feed()
                elif descriptor not in self._outputs:
                    self._hear_report()
                elif chunk := self._take(descriptor):
                    return chunk
        if self._control.cause:
            self._control.check()
        return next(filter(None, map(self._take, list(self._outputs))), None)

    def wait(self, timeout: float | None = None) -> int:
        """The exit status, negative for a signal. Unread output is dropped."""
        while self.read(timeout):
            pass
        assert self._status is not None
        return self._status

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self._control.unlisten(self._ask_to_stop)
        self._close_input_now()
        if self._status is None:
            self._ask_to_stop()
            with contextlib.suppress(RunError):
                self._hear_report()
        for descriptor in list(self._outputs):
            self._drop_output(descriptor)
        if self._reusable:
            self._pool.give_back(self._keeper)
        else:
            self._keeper.close()

    def _open_output(self, *, is_error: bool) -> int:
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        self._outputs[ours] = is_error
        self._poller.register(ours, select.POLLIN)
        return theirs

    def _take(self, descriptor: int) -> Chunk | None:
        try:
            data = os.read(descriptor, _READ_SIZE)
        except BlockingIOError:
            return None
        chunk = Chunk(data, self._outputs[descriptor]) if data else None
        # After the end, one read empties the pipe; a daemon that was left could fill it for ever.
        if not data or self._status is not None:
            self._drop_output(descriptor, at_its_end=not data)
        return chunk

    def _drop_output(self, descriptor: int, *, at_its_end: bool = False) -> None:
        if self._leave_children and not at_its_end:
            _drain_for_ever(descriptor)
        self._poller.unregister(descriptor)
        del self._outputs[descriptor]
        os.close(descriptor)

    def _feed(self) -> None:
        if self._input is None:
            return
        try:
            if self._unsent:
                del self._unsent[: os.write(self._input, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._close_input_now()
            return
        if self._unsent:
            self._poller.register(self._input, select.POLLOUT)
        elif self._input_is_complete:
            self._close_input_now()
        else:
            self._unwatch(self._input)

    def _close_input_now(self) -> None:
        if self._input is not None:
            self._unwatch(self._input)
            os.close(self._input)
            self._input = None

    def _unwatch(self, descriptor: int) -> None:
        with contextlib.suppress(KeyError):
            self._poller.unregister(descriptor)

    def _ask_to_stop(self) -> None:
        with contextlib.suppress(ConnectionError):
            self._keeper.socket.sendall(STOP)

    def _hear_report(self) -> None:
        report = b""
        with contextlib.suppress(ConnectionError):
            report = self._keeper.socket.recv(REPORT.size, socket.MSG_WAITALL)
        if not report:
            self._status, self._reusable = -1, False
            while sweep({self._mark}):
                time.sleep(0.01)
            raise RunError("keeper", f"The process that watched over {self._program} was killed.")
        errno, self._status = REPORT.unpack(report)
        if errno:
            raise RunError("setup", f"Cannot start {self._program}: {os.strerror(errno)}.")


def _drain_for_ever(descriptor: int) -> None:
    """Spare a daemon the SIGPIPE that its next line of output would bring."""
    os.set_blocking(descriptor, True)
    quiet = subprocess.DEVNULL
    reader = subprocess.Popen(
        ["/bin/cat"], stdin=descriptor, stdout=quiet, stderr=quiet, cwd="/", env={}, start_new_session=True
    )
    threading.Thread(target=reader.wait, daemon=True).start()
