"""One look at a queue, and one claimed attempt: what a consumer and a collector do alike."""

import abc
import contextlib
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from rotina.handoff import attempts
from rotina.handoff.answering import DeclinedError, Output
from rotina.handoff.assignment import Assignment, laid_out
from rotina.handoff.attempts import Attempts
from rotina.handoff.contract import TROUBLE, Poll, PollResult, Progress, Receipt, fold
from rotina.handoff.decision import Fate, Step
from rotina.handoff.exchange import Exchange, cause
from rotina.handoff.queue import Found, look, survey
from rotina.model.errors import InvalidError, RunError
from rotina.model.instants import Clock, iso, wall_clock
from rotina.model.text import storable

Action = Callable[[Assignment], Output]

# The action never had a fair chance, whatever the request.
_NOT_THE_REQUESTS_FAULT = ("setup", "login", "usage-limit")


class ActionError(RunError):
    """The action ended, and failed on this request alone. Any other exception ends the poll."""


class Worker(Struct, frozen=True, kw_only=True):
    """Who polls."""

    name: str
    host: str
    run: int | None = None
    due_at: int | None = None
    scratch: str  # lasts from poll to poll; holds the copy that an action gets of an exchange in the ledger
    fate: Callable[[Receipt], Fate]  # of an attempt under way that this host made
    harmless: Callable[[], bool]  # whether the action can have had no effect so far
    check: Callable[[], object] = lambda: None  # raises to end the poll between two requests
    changed: Callable[[], None] = lambda: None  # hears at once, in a long poll too, that a request has moved on
    clock: Clock = wall_clock


class Poller(abc.ABC):
    """`receipt` is filled in as the poll goes, so it is true also if `poll` raises."""

    def __init__(self, exchange: Exchange, worker: Worker, action: Action) -> None:
        self._exchange = exchange
        self._worker = worker
        self._action = action
        self.failure: RunError | None = None  # the last of this poll's own
        now = worker.clock()
        self.receipt = Poll(
            attempt=attempts.attempt_id("EXEC", now),
            consumer=worker.name,
            at=iso(now),
            due_at=None if worker.due_at is None else iso(worker.due_at),
            result=PollResult.EMPTY,
        )

    def poll(self) -> Poll:
        try:
            self._go_through_queue()
        except BaseException as error:
            self.receipt.result, self.receipt.error = PollResult.ERROR, _why(error)
            with contextlib.suppress(RunError):
                self._leave_receipt()
            raise
        self._leave_receipt()
        return self.receipt

    @abc.abstractmethod
    def _party(self, found: Found) -> str | None: ...

    @abc.abstractmethod
    def _attempts(self, found: Found) -> Attempts: ...

    @abc.abstractmethod
    def _decide(self, found: Found, fate: Fate) -> tuple[Found, Step]: ...

    @abc.abstractmethod
    def _deliver(self, found: Found, number: int, output: Output) -> Step:
        """Write what the action made, and read it back."""

    @abc.abstractmethod
    def _keep_record(self, found: Found, step: Step) -> None:
        """Bring the files up to date with a step that runs no action."""

    @abc.abstractmethod
    def _leave_receipt(self) -> None: ...

    def _go_through_queue(self) -> None:
        queue = survey(self._exchange)
        others: set[str] = set()
        mine = 0
        try:
            for request_id in queue.open:
                self._worker.check()
                found = look(self._exchange, request_id)
                party = self._party(found)
                if party and fold(party) != fold(self._worker.name):
                    others.add(party)
                elif not found.use_path:
                    mine += 1
                    self._take_up(found)
        finally:
            self.receipt.others = sorted(others)
            self.receipt.coverage = (
                f"{self._exchange.queue}: {len(queue.open)} open, {mine} of them for {self._worker.name}; "
                f"{len(queue.closed)} closed"
            )

    def _take_up(self, found: Found) -> None:
        try:
            found, step = self._decide(self._bury_if_dead(found), "alive")
            if step.move == "work":
                step = self._work(found)
            else:
                self._keep_record(found, step)
        except OSError as error:
            step = Step("failed", f"Cannot write in {found.folder}: {cause(error)}.")
            self.failure = RunError("queue", step.reason)
        self._count(found, step)
        if step.move not in ("wait", "reused", "deferred"):
            self._worker.changed()

    def _bury_if_dead(self, found: Found) -> Found:
        """Buries this host's attempt if it has died, and gives the revision as it then stands."""
        attempt = self._attempts(found).current
        if attempt is None or attempt.progress is not Progress.WORKING or attempt.host != self._worker.host:
            return found
        fate = self._worker.fate(attempt)
        if fate == "alive":
            return found
        # It may have finished, and only then ended, since its files were read.
        found = look(self._exchange, found.id)
        seen = self._attempts(found)
        found, step = self._decide(found, fate if seen.current == attempt else "alive")
        if step.move == "bury" and (number := seen.number_of(seen.current)):
            ending = Progress.FAILED if fate == "harmless" else Progress.INDETERMINATE
            attempts.settle(self._exchange, seen, number, replace(attempt, progress=ending, reason=step.reason))
        return look(self._exchange, found.id)

    def _work(self, found: Found) -> Step:
        seen = self._attempts(found)
        claim = replace(
            self._blank(seen, Progress.WORKING),
            host=self._worker.host,
            run=self._worker.run,
            contained=self._worker.harmless() or None,
            request_digest=found.request_digest,
            inputs_digest=found.inputs_digest,
        )
        number = attempts.add(self._exchange, seen, claim)
        if number is None:
            return Step("deferred", "Someone else has just claimed it.")

        def settle(progress: Progress, reason: str | None, *, spared: bool | None = None) -> None:
            at = iso(self._worker.clock())
            ended = replace(claim, progress=progress, reason=reason, spared=spared, at=at)
            attempts.settle(self._exchange, seen, number, ended)

        started = False
        try:
            with laid_out(self._exchange, found, self._worker.scratch) as assignment:
                started = True
                output = self._action(assignment)
            step = self._deliver(found, number, output)
        except DeclinedError as objection:
            settle(Progress.IMPEDED, str(objection))
            return Step("impeded", str(objection))
        except (ActionError, InvalidError) as error:
            self.failure = error if isinstance(error, ActionError) else RunError("answer", str(error))
            settle(Progress.FAILED, str(error))
            return Step("failed", str(error))
        except BaseException as error:
            spared = isinstance(error, RunError) and error.reason in _NOT_THE_REQUESTS_FAULT
            if spared or not started or self._worker.harmless():
                settle(Progress.FAILED, _why(error), spared=spared or None)
                step = Step("failed", _why(error))
            else:
                settle(Progress.INDETERMINATE, _why(error))
                step = Step("indeterminate", _why(error))
            if not isinstance(error, OSError):
                self._count(found, step)
                raise
            return step
        if step.move == "failed":
            settle(Progress.FAILED, step.reason, spared=True)
        else:
            settle(Progress.DONE, None)
        return step

    def _blank(self, seen: Attempts, progress: Progress) -> Receipt:
        return seen.blank(progress, self.receipt.attempt, self._worker.name, self._worker.clock())

    def _count(self, found: Found, step: Step) -> None:
        if step.move == "wait":
            return
        self.receipt.result = PollResult.PROCESSED
        request_id = storable(found.id)
        getattr(self.receipt, step.move).append(request_id)
        if step.reason:
            self.receipt.reasons[request_id] = storable(step.reason)


def troubles(poll: Poll) -> list[str]:
    """A line for each request that needs a person."""
    return [
        f"{request_id} {outcome}: {poll.reasons.get(request_id, '')}"
        for outcome in TROUBLE
        for request_id in getattr(poll, outcome)
    ]


def _why(error: BaseException) -> str:
    if isinstance(error, OSError):
        return f"Cannot write {error.filename or 'in the exchange'}: {cause(error)}."
    return str(error) if isinstance(error, RunError) else f"The run was cut short ({str(error) or 'stopped'})."
