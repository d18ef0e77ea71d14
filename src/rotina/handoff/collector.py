"""The origin's poll: it uses answers, and hears of requests that are stuck."""

from rotina.handoff import using
from rotina.handoff.answering import Output
from rotina.handoff.attempts import Attempts
from rotina.handoff.decision import Fate, Step, decide_use
from rotina.handoff.poll import Poller
from rotina.handoff.queue import Found


class Collector(Poller):
    def _party(self, found: Found) -> str | None:
        return found.origin

    def _attempts(self, found: Found) -> Attempts:
        return found.uses

    def _decide(self, found: Found, fate: Fate) -> tuple[Found, Step]:
        return found, Step("wait") if found.use_path else decide_use(found, fate)

    def _deliver(self, found: Found, number: int, output: Output) -> Step:
        use = using.from_output(output, self._worker.name, self._worker.clock())
        if not using.record(self._exchange, found, use):
            return Step("reused", "Someone recorded its use meanwhile.")
        return Step("completed", f"Refused: {use.note}" if use.refused else use.note)

    def _keep_record(self, found: Found, step: Step) -> None:
        """The receipts are the recipient's to keep."""

    def _leave_receipt(self) -> None:
        """Execucoes tells an origin that its recipient looks. A collector's poll is kept with its run."""
