"""requirements.toml: the most that any task may be given, and the defaults that bend to it."""

from typing import get_args

from msgspec import Struct, field

from rotina.config import read_settings
from rotina.home import Home
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.options import Options
from rotina.model.permissions import SANDBOXES, ApprovalPolicy, Permissions, Sandbox

SYSTEM_FILE = "/etc/rotina/requirements.toml"

_POLICIES: tuple[ApprovalPolicy, ...] = get_args(ApprovalPolicy)
# Codex's file may list these. Rotina has no such mode, so they allow nothing here.
_CODEX_ONLY = ("external-sandbox", "untrusted", "on-failure", "granular")


class _AgentTable(Struct, forbid_unknown_fields=True):
    sandbox: str | None = None
    approval_policy: str | None = None


class _Requirements(Struct, forbid_unknown_fields=True):
    allowed_sandbox_modes: list[str] | None = None
    allowed_approval_policies: list[str] | None = None
    agent: _AgentTable = field(default_factory=_AgentTable)


class Ceiling(Struct, frozen=True):
    sandboxes: tuple[Sandbox, ...] = SANDBOXES
    policies: tuple[ApprovalPolicy, ...] = _POLICIES
    source: str = ""

    def permissions(self, options: Options) -> Permissions:
        """What a task with these options gets. One that asks for more than the ceiling is refused."""
        sandbox = options.sandbox or self.default_sandbox(options)
        if sandbox not in self.sandboxes:
            raise self._refusal(f"--sandbox {sandbox}", self.sandboxes)
        if options.writable and self.sandboxes == ("read-only",):
            raise self._refusal("--writable", self.sandboxes)
        approval = options.approval or next(iter(self.policies), "on-request")
        if approval not in self.policies:
            raise self._refusal(f"--approval {approval}", self.policies)
        return Permissions(
            sandbox=sandbox,
            approval=approval,
            network=options.network or sandbox == "danger-full-access",
            writable=options.writable,
            allow=options.allow,
            deny=options.deny,
            mcp=options.mcp,
            may_leave="danger-full-access" in self.sandboxes,
        )

    def default_sandbox(self, options: Options) -> Sandbox:
        """The usual default, narrowed if need be. A ceiling never widens it."""
        usual = _usual_sandbox(options)
        if usual in self.sandboxes:
            return usual
        within = [mode for mode in SANDBOXES[: SANDBOXES.index(usual) + 1] if mode in self.sandboxes]
        return within[-1] if within else usual

    def bent_defaults(self, options: Options) -> list[str]:
        given = self.permissions(options)
        notes = []
        if options.sandbox is None and given.sandbox != _usual_sandbox(options):
            notes.append(f"{self.source} narrows the default sandbox to {given.sandbox}.")
        if options.prompt and options.approval is None and given.approval != "on-request":
            notes.append(f"{self.source} sets the approval policy to {given.approval}.")
        return notes

    def _refusal(self, asked: str, allowed: tuple[str, ...]) -> RefusedError:
        return RefusedError(
            f"{asked} is beyond the ceiling in {self.source}, which allows {', '.join(allowed) or 'nothing'}. "
            "Narrow the task, or change that file."
        )


def _usual_sandbox(options: Options) -> Sandbox:
    if options.command:
        return "danger-full-access"
    return "read-only" if options.consume else "workspace-write"


def load_ceiling(home: Home) -> Ceiling:
    ceiling = Ceiling()
    for path in (SYSTEM_FILE, f"{home.config}/requirements.toml"):
        try:
            if found := read_settings(path, _Requirements):
                ceiling = _lowered(ceiling, found, path)
        except InvalidError as error:
            raise RefusedError(f"{str(error).rstrip('.')}. Nothing runs until that file is mended.") from None
    return ceiling


def _lowered(ceiling: Ceiling, found: _Requirements, path: str) -> Ceiling:
    sandboxes, policies = list(ceiling.sandboxes), list(ceiling.policies)
    if found.allowed_sandbox_modes is not None:
        listed = [_value(path, typed, SANDBOXES, _CODEX_ONLY) for typed in found.allowed_sandbox_modes]
        sandboxes = [mode for mode in sandboxes if mode in listed]
    if found.allowed_approval_policies is not None:
        listed = [_value(path, typed, _POLICIES, _CODEX_ONLY) for typed in found.allowed_approval_policies]
        policies = [policy for policy in policies if policy in listed]
    if found.agent.sandbox is not None:
        widest = SANDBOXES.index(_value(path, found.agent.sandbox, SANDBOXES))
        sandboxes = [mode for mode in sandboxes if SANDBOXES.index(mode) <= widest]
    if found.agent.approval_policy is not None:
        pinned = _value(path, found.agent.approval_policy, _POLICIES)
        policies = [policy for policy in policies if policy == pinned]
    source = f"{ceiling.source} and {path}" if ceiling.source else path
    return Ceiling(tuple(sandboxes), tuple(policies), source)


def _value(path: str, typed: str, known: tuple[str, ...], ignored: tuple[str, ...] = ()) -> str:
    value = typed.strip().lower().replace("_", "-")
    if value not in known + ignored:
        raise InvalidError(f"{path}: '{typed}' is not one of {', '.join(known)}")
    return value
