"""The parts of the app server's messages that Rotina reads."""

from typing import Any

from msgspec import Struct


class Wire(Struct, rename="camel"):
    """Unknown keys are ignored, since Codex gains some every week."""


class Provider(Struct):
    env_key: str | None = None
    env_http_headers: dict[str, str] | None = None
    request_max_retries: int | None = None


class McpServer(Struct):
    command: str | None = None
    cwd: str | None = None
    tools: dict[str, Any] = {}


class UserConfig(Struct):
    model_provider: str | None = None
    model_providers: dict[str, Provider] = {}
    mcp_servers: dict[str, McpServer] = {}
    project_doc_fallback_filenames: list[str] = []

    @property
    def provider(self) -> Provider | None:
        """None for one that is built in."""
        return self.model_providers.get(self.model_provider or "")


class ConfigRead(Wire):
    config: UserConfig


class AccountRead(Wire):
    requires_openai_auth: bool
    account: Any = None


class Thread(Wire):
    id: str
    cwd: str
    path: str
    model_provider: str
    model: str | None = None
    reasoning_effort: str | None = None


class AboutThread(Wire):
    thread: Thread


class TurnError(Wire):
    message: str
    codex_error_info: Any = None
    additional_details: str | None = None


class ErrorNotice(Wire):
    error: TurnError
    will_retry: bool = False


class TurnState(Wire):
    id: str
    status: str
    error: TurnError | None = None


class AboutTurn(Wire):
    turn: TurnState


class Tokens(Wire):
    input_tokens: int
    output_tokens: int


class TokenUsage(Wire):
    total: Tokens
    last: Tokens


class TokensUsed(Wire):
    turn_id: str
    token_usage: TokenUsage


class ChangeKind(Struct):
    type: str
    move_path: str | None = None


class Change(Wire):
    path: str
    kind: ChangeKind
    diff: str


class AsyncQuestion(Wire):
    title: str
    options: list[str] | None = None


class Item(Wire):
    """Every kind of item in one shape: each fills in its own few keys."""

    type: str
    id: str
    status: str | None = None
    started_at_ms: int | None = None
    text: str = ""
    delivery: str | None = None
    questions: list[AsyncQuestion] | None = None
    summary: list[str] = []
    command: str = ""
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: list[Change] = []
    server: str = ""
    tool: str = ""
    arguments: Any = None
    result: Any = None
    error: Any = None
    path: str = ""
    query: str = ""


class AboutItem(Wire):
    item: Item


class NetworkContext(Wire):
    host: str


class Approval(Wire):
    item_id: str
    kind: str = "command"
    reason: str | None = None
    command: str | None = None
    cwd: str | None = None
    network_approval_context: NetworkContext | None = None


class Choice(Wire):
    label: str


class Question(Wire):
    id: str
    question: str
    options: list[Choice] | None = None


class Questions(Wire):
    questions: list[Question]


class ToolApproval(Struct):
    codex_approval_kind: str = ""
    tool_name: str = ""
    tool_params: Any = None


class Elicitation(Struct, rename={"server": "serverName", "meta": "_meta"}):
    server: str
    message: str = ""
    meta: ToolApproval | None = None
