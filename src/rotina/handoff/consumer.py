"""The recipient's poll: it answers requests, and keeps their receipts and its own."""

from msgspec.structs import replace

from rotina.handoff import answering, attempts
from rotina.handoff.answering import Output
from rotina.handoff.attempts import Attempts
from rotina.handoff.contract import Progress, Receipt
from rotina.handoff.decision import Fate, Step, decide, turns_on_inputs
from rotina.handoff.documents import encode
from rotina.handoff.exchange import cause, held
from rotina.handoff.poll import Poller
from rotina.handoff.queue import Found, check_inputs, look
from rotina.model.errors import RunError
from rotina.model.instants import iso


class Consumer(Poller):
    def _party(self, found: Found) -> str | None:
        return found.recipient

    def _attempts(self, found: Found) -> Attempts:
        return found.attempts

    def _decide(self, found: Found, fate: Fate) -> tuple[Found, Step]:
        if turns_on_inputs(found):
            found = check_inputs(self._exchange, found)
        return found, decide(found, fate)

    def _deliver(self, found: Found, number: int, output: Output) -> Step:
        what = "The action's output"
        reply = answering.read_reply(what, output)
        answer = answering.compose(what, found, reply, self.receipt.attempt, self._worker.clock())
        file = answering.part(self._exchange, found, answer)
        if not answering.publish(self._exchange, found, number, answer, file):
            kept = f"{found.attempts.folder}/{number}.retorno.json"
            return Step("failed", f"The request was released or answered meanwhile. This answer is in {kept}.")
        step = decide(look(self._exchange, found.id, found.revision))
        return Step("completed") if step.move == "reused" else step

    def _keep_record(self, found: Found, step: Step) -> None:
        seen, newest = found.attempts, found.attempts.newest
        if step.move == "reused":
            self._mend(found)
        elif step.move in ("deferred", "divergent") or seen.mirror_fault or not found.revision:
            return
        elif step.move == "impeded" and not _says(newest, Progress.IMPEDED, step.reason):
            attempts.add(self._exchange, seen, replace(self._blank(seen, Progress.IMPEDED), reason=step.reason))
        elif seen.mirror != newest:
            attempts.mirror(self._exchange, seen)

    def _mend(self, found: Found) -> None:
        """The answer is there, but whoever wrote it did not get to say so."""
        assert found.answer is not None
        seen, newest, current = found.attempts, found.attempts.newest, found.attempts.current
        if newest and newest.progress is Progress.DONE:
            if seen.mirror != newest:
                attempts.mirror(self._exchange, seen)
            return
        at = iso(self._worker.clock())
        own = current if current and current.attempt == found.answer.attempt else None
        done = own or seen.blank(Progress.DONE, found.answer.attempt, None, self._worker.clock())
        done = replace(done, progress=Progress.DONE, reason=None, at=at)
        if own is newest and (number := seen.number_of(own)):
            attempts.settle(self._exchange, seen, number, done)
        else:
            attempts.add(self._exchange, seen, done)

    def _leave_receipt(self) -> None:
        path = f"{self._exchange.polls}/{self.receipt.attempt}.json"
        try:
            self._exchange.replace(path, held(encode(self.receipt)))
        except OSError as error:
            raise RunError("queue", f"Cannot write {self._exchange}/{path}: {cause(error)}.") from None


def _says(receipt: Receipt | None, progress: Progress, reason: str) -> bool:
    return receipt is not None and (receipt.progress, receipt.reason) == (progress, reason)
