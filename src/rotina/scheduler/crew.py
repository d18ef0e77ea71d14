"""The threads that carry runs out, one for each, and the outcomes that they hand back."""

import threading
from collections import deque
from collections.abc import Callable

from rotina.execution.context import Execution, Site
from rotina.execution.job import Job
from rotina.model.outcome import Outcome


class Crew:
    def __init__(self, site: Site, on_end: Callable[[], None]) -> None:
        self._site = site
        self._on_end = on_end
        self._working: dict[int, Execution] = {}
        self._ended: deque[Outcome] = deque()

    def __len__(self) -> int:
        return len(self._working)

    def begin(self, job: Job, work: Callable[[Execution], Outcome]) -> None:
        execution = self._working[job.run.id] = Execution(self._site, job)
        try:
            threading.Thread(target=lambda: self._hand_back(work(execution)), daemon=True).start()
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

    def _hand_back(self, outcome: Outcome) -> None:
        self._ended.append(outcome)
        self._on_end()
