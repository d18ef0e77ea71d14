"""Rotina's side of a turn: keeps the transcript, counts what is spent and answers requests."""

from typing import Literal

import msgspec
from msgspec import structs

from rotina.agents.acp import wire
from rotina.agents.acp.launch import Launch
from rotina.agents.contract import Attendant, Reply
from rotina.agents.denials import shows_denial
from rotina.agents.jsonrpc import Peer
from rotina.agents.transport import Message
from rotina.model.permissions import Request
from rotina.model.transcript import Entry, Usage

_Speech = Literal["message", "thinking"]
_SPEECH: dict[str, _Speech] = {"agent_message_chunk": "message", "agent_thought_chunk": "thinking"}
_OWN_DENIALS = ("rule which prevents you from using", "denied by policy", "Path not in workspace")


class Client:
    def __init__(
        self, peer: Peer, launch: Launch, attendant: Attendant, thread: str, *, asks_about_everything: bool
    ) -> None:
        self._peer = peer
        self._launch = launch
        self._attendant = attendant
        self._thread = thread
        self._asks_about_everything = asks_about_everything
        self._calls: dict[str, wire.ToolCall] = {}
        self._noted: set[str] = set()
        self._speaking: tuple[_Speech, str | None] = ("message", None)
        self._chunks: list[str] = []
        self._answer = ""
        self._blocked: list[str] = []
        self._spent_before = launch.meter(thread) if launch.meter else None
        self._spent = Usage()
        self.last_denial: str | None = None
        self.cost_before: float | None = 0.0  # None where the conversation's earlier cost is not known

    def handle(self, method: str, params: Message) -> Message | None:
        if method == "session/update":
            self._update(self._peer.read(params, wire.Notification).update)
        elif method == "session/request_permission":
            return self._permit(self._peer.read(params, wire.PermissionRequest))
        return None

    def settle(self) -> None:
        """Record what is still pending. Called however the turn ends."""
        self._end_speech()
        self._blocked += self._launch.patrol()
        self._read_meter()

    def count(self, tokens: wire.Tokens | None) -> None:
        if tokens and not self._launch.meter:
            # Agents differ on whether input includes cached tokens, but not on the total.
            output = tokens.output_tokens + (tokens.thought_tokens or 0)
            self._report(Usage(max(tokens.total_tokens - output, 0), output, self._spent.cost_usd))

    def reply(self) -> Reply:
        return Reply(text=self._answer, blocked=tuple(dict.fromkeys(self._blocked)))

    def _update(self, update: Message) -> None:
        kind = str(update.get("sessionUpdate"))
        if kind in _SPEECH:
            chunk = self._peer.read(update, wire.Chunk)
            if self._speaking != (_SPEECH[kind], chunk.message_id):
                self._end_speech()
                self._speaking = (_SPEECH[kind], chunk.message_id)
            self._chunks.append(chunk.content.text)
        elif kind in ("tool_call", "tool_call_update"):
            self._follow(self._peer.read(update, wire.ToolCall))
        elif kind == "usage_update" and not self._launch.meter:
            cost = self._peer.read(update, wire.Spending).cost
            if cost and cost.currency == "USD" and self.cost_before is not None:
                self._report(structs.replace(self._spent, cost_usd=max(cost.amount - self.cost_before, 0)))

    def _end_speech(self) -> None:
        text, self._chunks = "".join(self._chunks), []
        if text.strip():
            self._attendant.note(Entry(self._speaking[0], text))
            if self._speaking[0] == "message":
                self._answer = text

    def _follow(self, update: wire.ToolCall) -> None:
        self._end_speech()
        is_new = update.tool_call_id not in self._calls
        call = self._calls[update.tool_call_id] = self._merged(update)
        if is_new:
            self._answer = ""  # what was said before a tool is not the answer
            self._read_meter()
        if call.status in ("in_progress", "completed", "failed"):
            self._note_call(call)
        if update.status in ("completed", "failed"):
            self._attendant.note(Entry("result", call.output))
            if self._was_blocked(call):
                self._blocked.append(_subject(call) or call.output)
            self._blocked += self._launch.patrol()
            self._calls[call.tool_call_id] = structs.replace(call, content=None)

    def _merged(self, update: wire.ToolCall) -> wire.ToolCall:
        """An update holds only what changed."""
        changed = {name: value for name, value in structs.asdict(update).items() if value is not None}
        return structs.replace(self._calls.get(update.tool_call_id, update), **changed)

    def _note_call(self, call: wire.ToolCall) -> None:
        if call.tool_call_id not in self._noted:
            self._noted.add(call.tool_call_id)
            self._attendant.note(Entry("tool", f"{call.kind or 'other'}: {_subject(call)}"))

    def _was_blocked(self, call: wire.ToolCall) -> bool:
        failed = call.status == "failed"
        if failed and any(words in call.output for words in _OWN_DENIALS):
            return True
        if call.kind == "execute":
            return shows_denial(call.output, self._launch.confinement)
        return failed and not self._within_reach(call)

    def _within_reach(self, call: wire.ToolCall) -> bool:
        enough = ("write",) if call.edits else ("write", "read")
        return all(self._launch.confinement.access_to(path) in enough for path in call.paths)

    def _permit(self, asked: wire.PermissionRequest) -> Message:
        self._end_speech()
        call = self._merged(asked.tool_call)
        self._calls.setdefault(call.tool_call_id, call)
        allowed = self._decide(call)
        if not allowed:
            self._answer = ""
            self.last_denial = _subject(call)
        # Never the "always" choices, which the agent would keep in its own settings.
        wanted = "allow_once" if allowed else "reject_once"
        chosen = next((choice.option_id for choice in asked.options if choice.kind == wanted), None)
        if chosen is None and allowed:
            self._blocked.append(_subject(call))
        outcome = {"outcome": "cancelled"} if chosen is None else {"outcome": "selected", "optionId": chosen}
        return {"outcome": outcome}

    def _decide(self, call: wire.ToolCall) -> bool:
        """The whole agent is inside the sandbox, so no answer takes a tool beyond it."""
        if self._launch.confinement.sandboxed:
            is_file_tool = call.paths and (call.edits or call.kind in ("read", "search"))
            if is_file_tool and not self._within_reach(call):
                self._blocked.append(_subject(call))
                return False
            if is_file_tool or self._asks_about_everything:
                return True
        return self._attendant.ask(_request(call)).allowed

    def _read_meter(self) -> None:
        if self._launch.meter and self._spent_before and (now := self._launch.meter(self._thread)):
            before = self._spent_before
            cost = (now.cost_usd or 0) - (before.cost_usd or 0)
            tokens = now.input_tokens - before.input_tokens, now.output_tokens - before.output_tokens
            self._report(Usage(*tokens, cost if cost > 0 else None))  # a model with no known price costs 0

    def _report(self, usage: Usage) -> None:
        if usage != self._spent and usage.tokens >= self._spent.tokens:
            self._spent = usage
            self._attendant.spent(usage)


def _subject(call: wire.ToolCall) -> str:
    if call.kind == "execute":
        return call.command or call.title or ""
    if call.paths:
        return ", ".join(call.paths)
    given = msgspec.json.encode(call.raw_input).decode() if call.raw_input else ""
    return f"{call.title or ''} {given}".strip()


def _request(call: wire.ToolCall) -> Request:
    # A title is the agent's own wording, so only a real command line is put before the rules.
    is_command = call.kind == "execute" and call.command
    return Request(kind="command" if is_command else "tool", tool=call.kind or "other", subject=_subject(call))
