"""One run's exchange with Codex: follows its events and puts its requests to the attendant."""

import math

from rotina.agents.codex import failures, items, rollout
from rotina.agents.codex.blocked import Blocked
from rotina.agents.codex.wire import (
    AboutItem,
    AboutTurn,
    Approval,
    AsyncQuestion,
    Elicitation,
    ErrorNotice,
    Item,
    Questions,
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
from rotina.model.permissions import Request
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
        self._open_items: dict[str, Item] = {}
        self._asked: set[str] = set()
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
            case "item/commandExecution/requestApproval":
                return _decision(self._may_run(read(params, Approval)))
            case "item/fileChange/requestApproval":
                return _decision(self._may_edit(read(params, Approval)))
            case "item/tool/requestUserInput":
                return self._answers(read(params, Questions))
            case "mcpServer/elicitation/request":
                allowed = self._may_call(read(params, Elicitation))
                return {"action": "accept", "content": {}} if allowed else {"action": "decline"}
        return None

    def _started(self, item: Item) -> None:
        self._catch_up(item.started_at_ms or 0)
        self._open_items[item.id] = item
        call = items.call_text(item, self._turn.confinement)
        self._note("tool", call)
        if call and item.type == "commandExecution":
            self._blocked.started(call)

    def _completed(self, item: Item) -> None:
        self._open_items.pop(item.id, None)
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
                self._blocked.finished(command, item.aggregated_output or "", asked=item.id in self._asked)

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

    def _may_run(self, approval: Approval) -> bool:
        self._asked.add(approval.item_id)
        confinement = self._turn.confinement
        why = approval.reason or ""
        if target := approval.network_approval_context:
            return self._allows(Request(kind="network", tool="network", subject=target.host, why=why))
        command = items.shell_line(approval.command or "", confinement)
        if approval.kind == "writeStdin":
            return self._allows(Request(kind="tool", tool="write_stdin", subject=command, why=why))
        if approval.cwd not in (None, confinement.folder):
            why = f"In {approval.cwd}. {why}".strip()
        return self._allows(Request(kind="command", tool="exec_command", subject=command, why=why))

    def _may_edit(self, approval: Approval) -> bool:
        if approval.item_id not in self._open_items:
            raise RunError("agent", "Codex asked to make an edit that it had not shown.")
        changes = self._open_items[approval.item_id].changes
        paths = items.paths(changes)
        subject, why = "\n".join(paths), approval.reason or ""
        if "none" in map(self._turn.confinement.access_to, paths):  # no answer could bring it into view
            self._blocked.add(f"apply_patch {' '.join(paths)}")
            return False
        return self._allows(
            Request(kind="edit", tool="apply_patch", subject=subject, diff=items.diff(changes), why=why)
        )

    def _may_call(self, asked: Elicitation) -> bool:
        if not asked.meta or asked.meta.codex_approval_kind != "mcp_tool_call":
            self._blocked.add(f"a form from the MCP server {asked.server}: {asked.message}")
            return False
        tool = items.mcp_name(asked.server, asked.meta.tool_name)
        return self._allows(Request(kind="tool", tool=tool, subject=items.as_json(asked.meta.tool_params)))

    def _allows(self, request: Request) -> bool:
        self._blocked.was_asked(request.subject)
        decision = self._attendant.ask(request)
        if not decision.allowed and decision.text:  # a refusal has no room for words
            self._steer(f"About your request ({request.subject}): {decision.text}")
        return decision.allowed

    def _answers(self, asked: Questions) -> Message:
        answers = {}
        for question in asked.questions:
            choices = [option.label for option in question.options or ()]
            answers[question.id] = {"answers": [self._answer(question.question, choices)]}
        return {"answers": answers}

    def _answer_in_passing(self, question: AsyncQuestion) -> None:
        """Codex works on after this kind of question, and may have finished when the answer comes."""
        answer = f"About your question ({question.title}): {self._answer(question.title, question.options or [])}"
        if not self._steer(answer):
            self._undelivered.append(answer)

    def _answer(self, question: str, choices: list[str]) -> str:
        request = Request(kind="question", tool="request_user_input", subject=question, choices=tuple(choices))
        return self._attendant.ask(request).text or "Nobody answered."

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


def _decision(allowed: bool) -> Message:
    return {"decision": "accept" if allowed else "decline"}
