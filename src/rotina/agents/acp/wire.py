"""The parts of the protocol's messages that Rotina reads."""

from typing import Any

from msgspec import Struct, field

VERSION = 1


class _Part(Struct, rename="camel"):
    pass


class Capabilities(_Part):
    load_session: bool = False
    session_capabilities: dict[str, Any] = {}


class Greeting(_Part):
    protocol_version: int
    agent_capabilities: Capabilities = field(default_factory=Capabilities)


class Setting(_Part):
    id: str
    category: str | None = None


class Session(_Part):
    session_id: str = ""  # only a new one has it
    config_options: list[Setting] | None = None


class Listed(_Part):
    session_id: str
    cwd: str


class Page(_Part):
    sessions: list[Listed]
    next_cursor: str | None = None


class Tokens(_Part):
    output_tokens: int = 0
    thought_tokens: int | None = None
    total_tokens: int = 0


class Ending(_Part):
    stop_reason: str
    usage: Tokens | None = None


class Block(_Part):
    text: str = ""


class Chunk(_Part):
    content: Block
    message_id: str | None = None


class Cost(_Part):
    amount: float
    currency: str


class Spending(_Part):
    cost: Cost | None = None


class Content(_Part):
    """A tool's output or, with a path, the change that it makes."""

    content: Block | None = None
    path: str | None = None
    old_text: str | None = None
    new_text: str | None = None


class Location(_Part):
    path: str


class ToolCall(_Part):
    tool_call_id: str
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    content: list[Content] | None = None
    locations: list[Location] | None = None
    raw_input: Any = None

    @property
    def command(self) -> str | None:
        given = self.raw_input.get("command") if isinstance(self.raw_input, dict) else None
        return given if isinstance(given, str) else None

    @property
    def edits(self) -> bool:
        return self.kind in ("edit", "delete", "move")

    @property
    def paths(self) -> list[str]:
        named = [place.path for place in self.locations or ()] + [part.path for part in self.content or ()]
        return [path for path in dict.fromkeys(named) if path]

    @property
    def output(self) -> str:
        texts = [part.content.text for part in self.content or () if part.content]
        return "\n".join(line.rstrip() for text in texts for line in text.splitlines())  # a terminal pads


class Choice(_Part):
    option_id: str
    kind: str


class PermissionRequest(_Part):
    tool_call: ToolCall
    options: list[Choice]


class Notification(_Part):
    update: dict[str, Any]
