"""When a run's processes were doing nothing, so that a file changed then was changed by something else.

Only Linux tells. Elsewhere no run is ever known to be still.
"""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Collection, Iterator

from rotina.model.instants import wall_clock

FILE_CLOCKS_LAG = 10  # files are stamped by a clock that moves once in a few milliseconds

_SECONDS_BETWEEN_SAMPLES = 0.02
_KEPT_RUNS = 100
_KEPT_SPANS = 500


class Spans:
    """The stretches of time over which a reading stayed the same."""

    def __init__(self) -> None:
        self._reading: object = None
        self._spans: deque[list[int]] = deque(maxlen=_KEPT_SPANS)

    def note(self, reading: object, before: int, after: int) -> None:
        if reading is not None and reading == self._reading:
            self._spans[-1][1] = before
        else:
            self._spans.append([after, after])
        self._reading = reading

    def __contains__(self, stamped: int) -> bool:
        return any(start < stamped < end - FILE_CLOCKS_LAG for start, end in self._spans.copy())


class Activity:
    def __init__(self) -> None:
        self.asleep = Spans()  # none of its processes ran
        self.not_writing = Spans()  # none of them wrote, to a file or to anything else


class Stillness:
    """Takes samples only while there is a run to follow."""

    def __init__(self) -> None:
        self.by_run: dict[int, Activity] = {}
        self._followed: Collection[int] = []
        self._stopped = threading.Event()

    def follow(self, run_ids: Collection[int]) -> None:
        if run_ids == self._followed or not os.path.exists("/proc/self/schedstat"):
            return
        self._stopped.set()
        self._followed, self._stopped = run_ids, threading.Event()
        activities = {run_id: self.by_run.get(run_id) or Activity() for run_id in run_ids}
        self.by_run = dict(list(self.by_run.items())[-_KEPT_RUNS:]) | activities
        if activities:
            threading.Thread(target=_sample, args=(activities, self._stopped), name="stillness", daemon=True).start()


def _sample(activities: dict[int, Activity], stopped: threading.Event) -> None:
    while not stopped.wait(_SECONDS_BETWEEN_SAMPLES):
        before, readings = wall_clock(), {}
        with contextlib.suppress(OSError):
            for keeper in _children(os.getpid()):
                with contextlib.suppress(OSError):  # a process ended meanwhile, or is not ours to look at
                    if (run_id := _run_of(keeper)) in activities:
                        tree = list(_descendants(keeper))
                        readings[run_id] = _time_spent(tree), _writes(tree)
        after = wall_clock()
        for run_id, activity in activities.items():
            spent, writes = readings.get(run_id, (None, None))
            activity.asleep.note(spent, before, after)
            activity.not_writing.note(writes, before, after)


def _read(path: str) -> bytes:
    with open(f"/proc/{path}", "rb", buffering=0) as file:
        return file.read()


def _threads(pid: int) -> list[str]:
    return [f"{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]


def _children(pid: int) -> list[int]:
    return [int(child) for thread in _threads(pid) for child in _read(f"{thread}/children").split()]


def _descendants(pid: int) -> Iterator[int]:
    pending = _children(pid)
    for each in pending:
        pending += _children(each)
        yield each


def _run_of(keeper: int) -> int | None:
    variables = (variable for child in _children(keeper) for variable in _read(f"{child}/environ").split(b"\0"))
    number = next((each.partition(b"=")[2] for each in variables if each.startswith(b"ROTINA_RUN=")), b"")
    return int(number) if number.isdigit() else None


def _time_spent(tree: list[int]) -> dict[str, bytes]:
    return {thread: _read(f"{thread}/schedstat") for pid in tree for thread in _threads(pid)}


def _writes(tree: list[int]) -> int:
    """A process's count includes those of the children that it has collected."""
    return sum(int(_read(f"{pid}/io").partition(b"syscw:")[2].split()[0]) for pid in tree)
