"""One run's exchange with Codex: starts the turn and follows its events to the end."""

import math

from rotina.agents.codex import failures, items, rollout
from rotina.agents.codex.blocked import Blocked
from rotina.agents.codex.requests import Requests
from rotina.agents.codex.wire import (
    AboutItem,
    AboutTurn,
    AsyncQuestion,
    ErrorNotice,
    Item,
    Thread,
    Tokens,
    TokensUsed,
    TurnError,
    TurnState,
)
from rotina.agents.contract import Attendant, Reply, Turn
from rotina.agents.jsonrpc import Peer, RemoteError
from rotina.agents.transport import Message
from rotina.model.errors import RunError
from rotina.model.transcript import Entry, EntryKind, Usage


class Session:
    def __init__(
        self, peer: Peer, turn: Turn, attendant: Attendant, thread: Thread, spent_before: Tokens | None
    ) -> None:
        self._peer = peer
        self._turn = turn
        self._attendant = attendant
        self._thread = thread.id
        self._calls = rollout.ToolCalls(thread.path)
        self._blocked = Blocked(turn.confinement)
        self._total = spent_before
        self._usage = Usage()
        self._requests = Requests(peer, turn.confinement, attendant, self._blocked, self._steer)
        self._state: TurnState | None = None
        self._last_message = ""
        self._undelivered: list[str] = []

    def converse(self, settings: Message, afterwards: Message) -> Reply:
        """Codex would keep a turn's `settings` for later ones, so `afterwards` replaces them at once."""
        self._peer.handler = self._handle
        self._undelivered = [self._turn.prompt]
        while self._undelivered:
            said, self._undelivered, self._state = self._undelivered, [], None
            about = {"threadId": self._thread}
            self._peer.call("turn/start", about | settings | _input(*said), object)
            self._peer.call("thread/settings/update", about | afterwards, object)
            self._peer.serve_until(lambda: self._state and self._state.status != "inProgress")
            self._conclude()
        if not self._last_message.strip():
            raise RunError("agent", "Codex ended its turn with an empty answer.")
        return Reply(text=self._last_message, blocked=self._blocked.subjects())

    def _conclude(self) -> None:
        assert self._state
        self._catch_up(math.inf)
        if self._state.status != "completed":
            error = self._state.error or TurnError(f"its turn ended as {self._state.status}.")
            raise failures.explain(error, self._turn.environment)

    def _handle(self, method: str, params: Message) -> Message | None:
        read = self._peer.read
        match method:
            case "turn/started" | "turn/completed":
                self._state = read(params, AboutTurn).turn
            case "item/started":
                self._started(read(params, AboutItem).item)
            case "item/completed":
                self._completed(read(params, AboutItem).item)
            case "thread/tokenUsage/updated":
                self._count(read(params, TokensUsed))
            case "error":
                self._failed(read(params, ErrorNotice))
            case _:
                return self._requests.answer(method, params)
        return None

    def _started(self, item: Item) -> None:
        self._catch_up(item.started_at_ms or 0)
        self._requests.expect(item)
        call = items.call_text(item, self._turn.confinement)
        self._note("tool", call)
        if call and item.type == "commandExecution":
            self._blocked.started(call)

    def _completed(self, item: Item) -> None:
        asked = self._requests.close(item)
        self._note("result", items.result_text(item))
        match item.type:
            case "agentMessage":
                self._note("message", item.text)
                if item.delivery != "async":
                    self._last_message = item.text
                for question in item.questions or ():
                    self._answer_in_passing(question)
            case "reasoning":
                self._note("thinking", "\n".join(item.summary))
            case "webSearch":
                self._note("tool", f"web_search {item.query}")
            case "commandExecution":
                command = items.shell_line(item.command, self._turn.confinement)
                self._blocked.finished(command, item.aggregated_output or "", asked=asked)

    def _catch_up(self, before: float) -> None:
        for source, shown in self._calls.answered(before):
            if commands := self._blocked.answered(source, shown):
                self._note("tool", "\n".join(commands))
                self._note("result", shown.split("Output:\n", 1)[-1].strip())

    def _count(self, used: TokensUsed) -> None:
        """Totals span the whole conversation, and are repeated on resuming and after a failed request."""
        total, last = used.token_usage.total, used.token_usage.last
        if self._state and used.turn_id == self._state.id and total != self._total:
            self._usage += Usage(last.input_tokens, last.output_tokens)
            self._attendant.spent(self._usage)
        self._total = total

    def _failed(self, notice: ErrorNotice) -> None:
        error = notice.error
        if failures.is_about_login(error):  # Codex would retry even this
            raise failures.explain(error, self._turn.environment)
        if notice.will_retry:
            self._note("note", f"Codex: {error.message} {error.additional_details or ''}".strip())

    def _answer_in_passing(self, question: AsyncQuestion) -> None:
        """Codex works on after this kind of question, and may have finished when the answer comes."""
        answer = self._requests.put_question(question.title, question.options or [])
        message = f"About your question ({question.title}): {answer}"
        if not self._steer(message):
            self._undelivered.append(message)

    def _steer(self, text: str) -> bool:
        """Add a message to the turn, if that is still under way."""
        about = {"threadId": self._thread, "expectedTurnId": self._state and self._state.id}
        try:
            self._peer.call("turn/steer", about | _input(text), object)
        except RemoteError:
            return False
        return True

    def _note(self, kind: EntryKind, text: str | None) -> None:
        if text:
            self._attendant.note(Entry(kind, text))


def _input(*texts: str) -> Message:
    return {"input": [{"type": "text", "text": text} for text in texts]}
