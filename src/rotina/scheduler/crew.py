"""The threads that carry runs out, one for each, and the outcomes that they hand back."""

import queue
import threading
from collections import deque
from collections.abc import Callable

from rotina.execution.context import Execution, Site
from rotina.execution.job import Job
from rotina.model.outcome import Outcome

Work = Callable[[Execution], Outcome]

_IDLE_SECONDS = 2


class Crew:
    def __init__(self, site: Site, on_end: Callable[[], None]) -> None:
        self._site = site
        self._on_end = on_end
        self._working: dict[int, Execution] = {}
        self._ended: deque[Outcome] = deque()
        self._to_do: queue.SimpleQueue[tuple[Work, Execution]] = queue.SimpleQueue()
        self._idle_hands = threading.Semaphore(0)

    def __len__(self) -> int:
        return len(self._working)

    def begin(self, job: Job, work: Work) -> None:
        execution = self._working[job.run.id] = Execution(self._site, job)
        if self._idle_hands.acquire(blocking=False):
            self._to_do.put((work, execution))
            return
        try:
            threading.Thread(target=self._lend_a_hand, args=(work, execution), daemon=True).start()
        except RuntimeError as error:
            execution.outcome.end("failed", "setup", f"The machine has no room for one more run: {error}.")
            self._hand_back(execution.outcome)

    def resume(self, run_id: int) -> None:
        if execution := self._working.get(run_id):
            execution.answers.put(None)

    def halt(self, run_id: int, cause: str) -> None:
        if execution := self._working.get(run_id):
            execution.control.halt(cause)

    def halt_all(self, cause: str) -> None:
        for execution in self._working.values():
            execution.control.halt(cause)

    def take_ended(self) -> list[Outcome]:
        ended = [self._ended.popleft() for _ in range(len(self._ended))]
        for outcome in ended:
            del self._working[outcome.run_id]
        return ended

    def _lend_a_hand(self, work: Work, execution: Execution) -> None:
        """A thread stays a moment for the next run, since starting one costs a good part of a small command."""
        while True:
            outcome = work(execution)
            self._idle_hands.release()
            self._hand_back(outcome)
            try:
                work, execution = self._to_do.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                if self._idle_hands.acquire(blocking=False):
                    return
                work, execution = self._to_do.get()  # it was counted on just as it gave up

    def _hand_back(self, outcome: Outcome) -> None:
        self._ended.append(outcome)
        self._on_end()
