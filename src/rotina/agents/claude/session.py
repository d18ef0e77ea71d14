"""One turn of the control protocol, from the greeting to the result."""

import contextlib
from itertools import count
from typing import TypeVar

from rotina.agents.claude import failures
from rotina.agents.claude.gate import Gate
from rotina.agents.claude.launch import Launch
from rotina.agents.claude.meter import Meter
from rotina.agents.claude.requests import describe
from rotina.agents.claude.wire import NAME, Block, RateLimit, Result, Retry, Said, Start, StreamEvent, ToolUse
from rotina.agents.contract import Attendant, Reply, Turn
from rotina.agents.shapes import read_as
from rotina.agents.transport import JsonLines, Message
from rotina.model.errors import RunError
from rotina.model.instants import SECOND
from rotina.model.transcript import Entry, Usage

T = TypeVar("T")

_GREETING = "greeting"
_HOOK_SECONDS = 2_000_000  # about the most it takes: a hook waits while a person ponders another call
_SECONDS_TO_SAVE = 10


class Session:
    def __init__(self, lines: JsonLines, launch: Launch, attendant: Attendant) -> None:
        self._lines = lines
        self._launch = launch
        self._attendant = attendant
        self._gate = Gate(launch.confinement, launch.shell, attendant)
        self._meter = Meter()
        self._ids = count()
        self._calls: dict[str, ToolUse] = {}
        self._reported = Usage()
        self._streaming = ""
        self._has_begun = False
        self._api_error: str | None = None
        self._resets_at: int | None = None

    def converse(self, turn: Turn) -> Reply:
        hooks = {"PreToolUse": [{"hookCallbackIds": ["screen"], "timeout": _HOOK_SECONDS}]}
        # Without the snapshot, a woken conversation gets today's instruction files.
        self._request(_GREETING, subtype="initialize", hooks=hooks, systemPromptSnapshot=not turn.thread)
        self._ask_for_cost()
        self._lines.send({"type": "user", "message": {"role": "user", "content": turn.prompt}})
        while (message := self._lines.receive()).get("type") != "result":
            self._hear(message)
        result = _read(message, Result)
        self._lines.process.close_input()
        with contextlib.suppress(TimeoutError):
            self._lines.process.wait(_SECONDS_TO_SAVE)
        return self._conclude(result)

    def _hear(self, message: Message) -> None:
        match message:
            case {"type": "control_request", "request_id": asked, "request": dict(request)}:
                self._lines.send({"type": "control_response", "response": {"request_id": asked} | self._serve(request)})
            case {
                "type": "control_response",
                "response": {"subtype": "error", "request_id": asked} as response,
            }:
                if asked == _GREETING:
                    raise RunError("agent", f"{NAME} refused to start: {response.get('error')}")
            case {"type": "control_response", "response": {"response": {"text": str(report)}}}:
                self._meter.read_cost(report)
                self._report_usage()
            case {"type": "system", "subtype": "init"} if not self._has_begun:
                self._begin(_read(message, Start))
            case {"type": "system", "subtype": "api_retry"}:
                self._retrying(_read(message, Retry))
            case {"type": "system", "subtype": "model_fallback", "content": str(text)}:
                self._attendant.note(Entry("note", text))
            case {"type": "rate_limit_event"}:
                limit = _read(message.get("rate_limit_info"), RateLimit)
                is_hit = limit.status == "rejected"
                self._resets_at = int(limit.resets_at * SECOND) if is_hit and limit.resets_at else None
            case {"type": "stream_event"}:
                self._stream(_read(message.get("event"), StreamEvent))
            case {"type": "assistant"}:
                self._assistant(_read(message, Said))
            case {"type": "user"}:
                for block in _read(message, Said).message.blocks:
                    self._tool_result(block)

    def _serve(self, request: Message) -> Message:
        match request:
            case {"subtype": "can_use_tool"}:
                answer = self._gate.decide(_read(request, ToolUse))
            case {"subtype": "hook_callback", "input": dict(call)}:
                answer = self._gate.screen(_read(call | {"input": call.get("tool_input")}, ToolUse))
            case _:
                return {"subtype": "error", "error": f"Rotina does not answer {request.get('subtype')}."}
        return {"subtype": "success", "response": answer}

    def _begin(self, start: Start) -> None:
        self._has_begun = True
        # It passes over settings that fail its validation without a word, the sandbox's among them.
        if self._launch.confinement.sandboxed and not start.sandbox_enabled:
            raise RunError(
                "setup",
                f"{NAME} started without its sandbox. Update it, then run `claude doctor`.",
            )
        for server in start.mcp_servers:
            if server.status not in ("connected", "pending"):
                raise RunError(
                    "setup",
                    f"The MCP server '{server.name}' did not start ({server.status}). Try `claude mcp list`.",
                )
        self._attendant.began(start.session_id, self._launch.shell.enforced_by)
        for folder in self._launch.shell.shut_in:
            self._attendant.note(Entry("note", f"Edit tools can write in {folder}, but commands cannot."))

    def _retrying(self, retry: Retry) -> None:
        cause = f"HTTP {retry.error_status}" if retry.error_status else "no connection"
        if retry.error == "authentication_failed" and retry.attempt > 1:  # the first may renew a token
            raise failures.refused_login(cause)
        self._attendant.note(Entry("note", f"The model's API failed ({cause}). {NAME} is trying again."))

    def _stream(self, event: StreamEvent) -> None:
        if event.type == "message_start":
            self._streaming = event.message.id
            self._meter.count(self._streaming, event.message.usage)
        elif event.type == "message_delta":
            self._meter.count(self._streaming, event.usage)
            self._report_usage()
            self._ask_for_cost()

    def _assistant(self, said: Said) -> None:
        if said.parent_tool_use_id:  # a subagent's replies are not streamed
            self._meter.count(said.message.id, said.message.usage)
            self._report_usage()
        else:
            self._api_error = said.error
        for block in said.message.blocks:
            if block.type == "tool_use" and block.name != "StructuredOutput":
                use = self._calls[block.id] = ToolUse(block.name, block.input, block.id)
                self._attendant.note(Entry("tool", describe(use)))
            elif block.thinking.strip():
                self._attendant.note(Entry("thinking", block.thinking))
            elif block.text.strip():
                self._attendant.note(Entry("message", block.text))

    def _tool_result(self, block: Block) -> None:
        if use := self._calls.pop(block.tool_use_id, None):
            self._attendant.note(Entry("result", block.output))
            self._gate.finished(use, block.output, failed=block.is_error)

    def _conclude(self, result: Result) -> Reply:
        if result.model_usage_since_last_result is not None:
            self._meter.settle(result.model_usage_since_last_result)
            self._report_usage()
        if result.is_error or result.subtype != "success":
            raise failures.explain(result, self._api_error, self._resets_at)
        text = (result.result or "").strip()
        if not text and not result.structured_output:
            raise RunError("agent", f"{NAME} ended its turn with an empty answer.")
        if result.structured_output:
            self._attendant.note(Entry("message", text))
        for denial in result.permission_denials:
            self._gate.turned_down(ToolUse(denial.tool_name, denial.tool_input, denial.tool_use_id))
        return Reply(text=text, structured=result.structured_output, blocked=self._gate.blocked())

    def _report_usage(self) -> None:
        if (total := self._meter.total()) != self._reported:
            self._reported = total
            self._attendant.spent(total)

    def _ask_for_cost(self) -> None:
        """So that a run that is stopped before its result has a cost too."""
        self._request(f"cost-{next(self._ids)}", subtype="get_session_cost")

    def _request(self, name: str, **request: object) -> None:
        self._lines.send({"type": "control_request", "request_id": name, "request": request})


def _read(value: object, shape: type[T]) -> T:
    return read_as(value, shape, NAME)
