"""The parts of Claude Code's messages that Rotina reads."""

from typing import Any

from msgspec import Struct, field

from rotina.agents.transport import Message

NAME = "Claude Code"


class Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Message = {}
    tool_use_id: str = ""
    content: "str | list[Block]" = ""
    is_error: bool = False

    @property
    def output(self) -> str:
        return self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)


class Tokens(Struct):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None


class Speech(Struct):
    id: str = ""
    content: str | list[Block] = ""
    usage: Tokens = field(default_factory=Tokens)

    @property
    def blocks(self) -> list[Block]:
        return [] if isinstance(self.content, str) else self.content


class Said(Struct):
    """An `assistant` or a `user` message. The latter carries tool results."""

    message: Speech
    error: str | None = None
    parent_tool_use_id: str | None = None


class StreamEvent(Struct):
    type: str
    message: Speech = field(default_factory=Speech)
    usage: Tokens = field(default_factory=Tokens)


class Server(Struct):
    name: str
    status: str


class Start(Struct):
    session_id: str
    sandbox_enabled: bool = False
    mcp_servers: list[Server] = []


class Retry(Struct):
    attempt: int
    error: str = "unknown"
    error_status: int | None = None


class RateLimit(Struct, rename="camel"):
    status: str
    resets_at: float | None = None  # in seconds


class ModelUsage(Struct, rename="camel"):
    input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = field(default=0.0, name="costUSD")


class Denial(Struct):
    tool_name: str
    tool_use_id: str
    tool_input: Message = {}


class Result(Struct):
    subtype: str
    is_error: bool
    result: str | None = None
    structured_output: Any = None
    errors: list[str] = []
    api_error_status: int | None = None
    permission_denials: list[Denial] = []
    model_usage_since_last_result: dict[str, ModelUsage] | None = None  # every other total is cumulative


class ToolUse(Struct):
    """A call, as the hook sees it before Claude Code's own check, or as that check hands it on."""

    tool_name: str
    input: Message = {}
    tool_use_id: str = ""
    decision_reason: str = ""
    decision_reason_type: str = ""

    def text(self, key: str) -> str:
        return str(self.input.get(key) or "")


class Choice(Struct):
    label: str


class Question(Struct):
    question: str
    options: list[Choice] = []
