"""What a run takes from the user's own Claude Code: the login, the model and every denial.

Claude Code merges the lists in its settings files, so one that allows more cannot be overruled. It is started
without any, and what only narrows a run is copied over.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from rotina.agents.instructions import readable
from rotina.agents.transport import Message
from rotina.model.errors import InvalidError, RunError, did_you_mean
from rotina.model.limits import MEGABYTE, parse_json, read_text
from rotina.model.permissions import Confinement

T = TypeVar("T")

HELPER_KEYS = (
    "apiKeyHelper",
    "customHeadersHelper",
    "proxyAuthHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
)

_LARGEST_FILE = 64 * MEGABYTE  # .claude.json grows with every project
_HARMLESS_KEYS = """
    forceLoginMethod forceLoginOrgUUID model fallbackModel availableModels deniedModels modelOverrides
    modelPricing modelSettings effortLevel maxEffortLevel alwaysThinkingEnabled promptCacheTtl language
    attribution includeCoAuthoredBy cleanupPeriodDays deniedMcpServers skillOverrides
"""
# Many of its other variables bear on the sandbox, and each release adds some.
_HARMLESS_OWN_VARIABLE = (
    r"CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY_AUTH|ANTHROPIC_\w+)|SKIP_\w+_AUTH|OAUTH_\w+"
    r"|CLIENT_(CERT|KEY)\w*|CERT_STORE|API_KEY_HELPER_TTL_MS|MAX_\w+|EFFORT_LEVEL|SUBAGENT_MODEL|EXTRA_BODY"
    r"|DISABLE_(NONESSENTIAL_TRAFFIC|EXPERIMENTAL_BETAS|ADAPTIVE_THINKING|1M_CONTEXT))"
)
_VariableName = Annotated[str, Meta(pattern=r"^[^=\x00]+$")]
_VariableText = Annotated[str, Meta(pattern=r"^[^\x00]*$")]


class _Rules(Struct):
    deny: list[str] = []
    ask: list[str] = []


class _Filesystem(Struct, rename="camel"):
    deny_read: list[str] = []
    deny_write: list[str] = []


class _Network(Struct, rename="camel"):
    denied_domains: list[str] = []


class _Credential(Struct):
    path: str = ""
    name: str = ""


class _Credentials(Struct, rename="camel"):
    files: list[_Credential] = []
    env_vars: list[_Credential] = []


class _Sandbox(Struct, rename="camel"):
    allow_unsandboxed_commands: bool = True
    filesystem: _Filesystem = field(default_factory=_Filesystem)
    network: _Network = field(default_factory=_Network)
    credentials: _Credentials = field(default_factory=_Credentials)


class _Settings(Struct):
    env: dict[_VariableName, _VariableText | bool | int | float] = {}
    permissions: _Rules = field(default_factory=_Rules)
    sandbox: _Sandbox = field(default_factory=_Sandbox)


class _State(Struct, rename="camel"):
    mcp_servers: dict[str, Message] = {}
    projects: "dict[str, _State]" = {}


class Denials(Struct):
    """From the user's settings and the project's together, with absolute paths."""

    rules: list[str] = []
    asks: list[str] = []
    unreadable: list[str] = []
    unwritable: list[str] = []
    domains: list[str] = []
    variables: list[str] = []
    may_leave: bool = True

    @property
    def need_its_sandbox(self) -> bool:
        by_rule = any(rule.startswith(("Read(", "Edit(", "WebFetch(")) for rule in self.rules)
        # Claude Code says that a compound command matches an `ask` rule only if it may approve the others itself.
        asks_of_commands = any(rule.startswith("Bash") for rule in self.asks)
        return (
            by_rule or asks_of_commands or not self.may_leave or any((self.unreadable, self.unwritable, self.domains))
        )

    def add(self, settings: _Settings, base: Path) -> None:
        sandbox = settings.sandbox
        self.rules += _anchored(settings.permissions.deny, base)
        self.asks += _anchored(settings.permissions.ask, base)
        self.unreadable += _absolute(sandbox.filesystem.deny_read, base)
        self.unreadable += _absolute((file.path for file in sandbox.credentials.files), base)
        self.unwritable += _absolute(sandbox.filesystem.deny_write, base)
        self.domains += sandbox.network.denied_domains
        self.variables += [variable.name for variable in sandbox.credentials.env_vars]
        self.may_leave &= sandbox.allow_unsandboxed_commands


class Profile:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.home = _home(environment)
        self.folder = config_folder(environment)
        self.state_file = (self.folder if environment.get("CLAUDE_CONFIG_DIR") else self.home) / ".claude.json"
        self._settings = _load(self.folder / "settings.json", _Settings)
        everything = _load(self.folder / "settings.json", dict[str, Any])
        kept = {*HELPER_KEYS, *_HARMLESS_KEYS.split()}
        self.settings = {key: value for key, value in everything.items() if key in kept}
        self.environment = {
            name: value if isinstance(value, str) else msgspec.json.encode(value).decode()
            for name, value in self._settings.env.items()
            if not name.startswith("CLAUDE") or re.fullmatch(_HARMLESS_OWN_VARIABLE, name)
        } | dict(environment)
        for inherited in ("CLAUDECODE", "SANDBOX_RUNTIME"):  # these say "inside Claude Code" and "inside its sandbox"
            self.environment.pop(inherited, None)

    def login_files(self) -> list[str]:
        """Where a key or a token may be kept."""
        inside = (self.folder / name for name in (".credentials.json", "settings.json", "backups"))
        return [os.path.realpath(path) for path in (self.state_file, *inside)]

    def denials(self, confinement: Confinement) -> Denials:
        denials = Denials()
        denials.add(self._settings, self.folder)
        project = Path(confinement.folder)
        files = (project / ".claude" / name for name in ("settings.json", "settings.local.json"))
        for path in readable(files, confinement):
            denials.add(_load(path, _Settings), project)
        return denials

    def mcp_servers(self, names: tuple[str, ...], folder: str) -> dict[str, Message]:
        """The user's own, for every project or for this one. A project's `.mcp.json` is not theirs."""
        state = _load(self.state_file, _State) if names else _State()
        known = state.mcp_servers | state.projects.get(folder, _State()).mcp_servers
        for name in names:
            if name not in known:
                raise RunError(
                    "setup",
                    f"{self.state_file} has no MCP server '{name}'.{did_you_mean(name, known)} "
                    "Add it with `claude mcp add --scope user`, or take it out of the task.",
                )
        return {name: known[name] for name in names}


def config_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or _home(environment) / ".claude")


def _home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


def _load(path: Path, shape: type[T]) -> T:
    """Claude Code passes over a file that it cannot read, which here would drop denials unseen."""
    try:
        text = read_text(str(path), _LARGEST_FILE) if os.path.exists(path) else ""
        return msgspec.convert(parse_json(str(path), text.strip() or "{}", _LARGEST_FILE), shape)
    except InvalidError as error:
        raise RunError("setup", f"Claude Code's settings cannot be used until mended. {error}") from None
    except msgspec.ValidationError as error:
        raise RunError("setup", f"{path} has a wrong value: {error}. Correct it.") from None


def _anchored(rules: Iterable[str], base: Path) -> list[str]:
    """In a rule, one leading slash stands for the settings file's place, and two for the root."""
    return [re.sub(r"^(Read|Edit|Write)\(/(?!/)", lambda rule: f"{rule[1]}(/{base}/", rule) for rule in rules]


def _absolute(paths: Iterable[str], base: Path) -> list[str]:
    return [path if path.startswith("~") else str(base / path) for path in paths]
