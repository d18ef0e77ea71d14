"""The keeper: runs one command at a time and leaves nothing of it behind.

It is started as a script, on the standard library alone, with a socket to its owner as standard input.
On Linux it adopts orphans, so a child that leaves its process group is still its own to end.

    owner:  length, (argv, environment, folder, leave_children), and descriptors for its output and,
            optionally, its errors and its input
    owner:  a length of 0, to stop the command
    keeper: (errno, exit status), once no process is left
"""

import contextlib
import marshal
import os
import select
import signal
import socket
import struct
import sys
import time

LENGTH = struct.Struct("I")
REPORT = struct.Struct("ii")
STOP = LENGTH.pack(0)

_SECONDS_TO_OBEY = 2.0
_SECONDS_IF_ABANDONED = 0.5  # enough for an agent to take its temporary files out of the project
_PR_SET_CHILD_SUBREAPER = 36


class Keeper:
    def __init__(self, owner: socket.socket) -> None:
        self._owner = owner
        self._abandoned = False
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        self._nothing = os.open(os.devnull, os.O_RDONLY)
        self._command = 0
        self._status: int | None = None

    def serve(self) -> None:
        while not self._abandoned:
            if not self._owner_spoke():
                continue
            header, streams, _, _ = socket.recv_fds(self._owner, LENGTH.size, 3)
            if not header:
                return
            if header != STOP:  # a stop that crossed our report is stale
                body = self._owner.recv(LENGTH.unpack(header)[0], socket.MSG_WAITALL)
                self._keep(streams, *marshal.loads(body))

    def _keep(self, streams: list[int], argv: list[str], environment: dict[str, str], folder: str, leave: bool) -> None:
        try:
            self._spawn(streams, argv, environment, folder)
        except OSError as error:
            self._owner.sendall(REPORT.pack(error.errno or 1, 0))
            return
        stopped = False
        while self._status is None and not (stopped or self._abandoned):
            stopped = self._owner_spoke()
            self._reap()
        if stopped and not self._hears_stop():
            self._abandoned = True
        if leave and self._status is not None:
            self._abandoned = True  # leaving hands the daemon over to init
        else:
            self._end_all()
        self._owner.sendall(REPORT.pack(0, self._status or 0))

    def _hears_stop(self) -> bool:
        """False if the owner has died instead, which resets the socket when it had not read all."""
        with contextlib.suppress(ConnectionError):
            return bool(self._owner.recv(LENGTH.size))
        return False

    def _spawn(self, streams: list[int], argv: list[str], environment: dict[str, str], folder: str) -> None:
        self._status = None
        stdout, stderr, stdin = streams if len(streams) == 3 else (streams[0], streams[0], self._nothing)
        try:
            for stream in streams:
                os.set_inheritable(stream, False)
            os.chdir(folder)
            self._command = os.posix_spawn(
                argv[0],
                argv,
                environment,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, stream, slot) for slot, stream in enumerate((stdin, stdout, stderr))
                ],
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT),
            )
        finally:
            os.chdir("/")
            for stream in streams:
                os.close(stream)

    def _owner_spoke(self) -> bool:
        ready, _, _ = select.select([self._owner.fileno(), self._signals], [], [])
        if self._signals in ready and set(os.read(self._signals, 4096)) - {signal.SIGCHLD}:
            self._abandoned = True
        return self._owner.fileno() in ready

    def _reap(self) -> bool:
        """Collect the dead, and say whether any child is still alive."""
        try:
            while (dead := os.waitpid(-1, os.WNOHANG))[0]:
                if dead[0] == self._command:
                    self._status = os.waitstatus_to_exitcode(dead[1])
        except ChildProcessError:
            return False
        return True

    def _end_all(self) -> None:
        if self._reap():
            self._signal_all(signal.SIGTERM)
            deadline = time.monotonic() + (_SECONDS_IF_ABANDONED if self._abandoned else _SECONDS_TO_OBEY)
            while self._reap() and time.monotonic() < deadline:
                time.sleep(0.005)
        while self._reap():
            self._signal_all(signal.SIGKILL)
            time.sleep(0.005)
        if sys.platform != "linux":  # orphans were not adopted, but most are still in the group
            self._signal_all(signal.SIGKILL)

    def _signal_all(self, number: int) -> None:
        for target in _descendants() if sys.platform == "linux" else [-self._command]:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{entry}/stat", "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(entry))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def main() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for held in sys.argv[1:]:
        os.set_inheritable(int(held), False)
    # The owner may die at any moment, also halfway through a request.
    with contextlib.suppress(ConnectionError, EOFError):
        Keeper(socket.socket(fileno=0)).serve()


if __name__ == "__main__":
    main()
