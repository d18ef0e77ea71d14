"""What wakes the scheduler from a nap: the bell, a run's end, or a signal."""

import contextlib
import os
import select
import signal

from rotina.home import Home


class Alarm:
    def __init__(self, home: Home) -> None:
        self.signals: list[int] = []
        self._nudges, self._nudger = os.pipe()
        os.set_blocking(self._nudger, False)
        signal.set_wakeup_fd(self._nudger, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda received, _: self.signals.append(received))
        with contextlib.suppress(FileExistsError):
            os.mkfifo(home.bell, 0o600)
        # Open for writing too, or the pipe would read as ended whenever nobody is ringing.
        self._bell = os.open(home.bell, os.O_RDWR | os.O_NONBLOCK)

    def nudge(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._nudger, b"!")

    def nap(self, seconds: float) -> bool:
        """Returns whether the bell rang."""
        ready, _, _ = select.select([self._bell, self._nudges], [], [], max(seconds, 0))
        for descriptor in ready:
            os.read(descriptor, 65536)
        return self._bell in ready

    def close(self) -> None:
        os.close(self._bell)
