"""What a run may do, and how it asks for more."""

import os
from typing import Literal, get_args

from msgspec import Struct

Sandbox = Literal["read-only", "workspace-write", "danger-full-access"]
ApprovalPolicy = Literal["on-request", "never"]

SANDBOXES: tuple[Sandbox, ...] = get_args(Sandbox)  # narrowest first


class Permissions(Struct, frozen=True, kw_only=True):
    """A task's permissions once the defaults and the ceiling have been applied."""

    sandbox: Sandbox
    approval: ApprovalPolicy
    network: bool = False
    writable: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    mcp: tuple[str, ...] = ()
    # False when a ceiling rules out full access: then no rule or person can let a run leave its sandbox.
    may_leave: bool = True


class Confinement(Struct, frozen=True, kw_only=True):
    """Permissions laid on real, absolute paths for one run.

    Where paths nest, the innermost entry decides: a `writable` folder inside a `hidden` one is
    reachable, and a `hidden` file inside `folder` is not. Everything else is readable.
    """

    sandbox: Sandbox
    network: bool
    folder: str  # where it starts; readable, and writable unless the sandbox is read-only
    temporary: str  # its own writable TMPDIR
    writable: tuple[str, ...] = ()  # in every mode
    read_only: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    project: str | None = None  # the checkout, which other runs may write even if this one is in a worktree

    @property
    def sandboxed(self) -> bool:
        return self.sandbox != "danger-full-access"

    def layers(self) -> list[tuple[str, Literal["write", "read", "none"]]]:
        """Every named path with its access, outermost first."""
        access: dict[str, Literal["write", "read", "none"]] = {}
        access[self.folder] = "read" if self.sandbox == "read-only" else "write"
        access.update(dict.fromkeys((self.temporary, *self.writable), "write"))
        access.update(dict.fromkeys(self.read_only, "read"))
        access.update(dict.fromkeys(self.hidden, "none"))
        return sorted(access.items(), key=lambda layer: len(layer[0]))

    def access_to(self, path: str) -> Literal["write", "read", "none"]:
        if not self.sandboxed:
            return "write"
        real = os.path.realpath(os.path.join(self.folder, path))
        return next((access for root, access in reversed(self.layers()) if is_within(real, root)), "read")


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An agent's request to go beyond its sandbox, or its question to a person."""

    kind: Literal["command", "edit", "network", "tool", "question"]
    tool: str  # the agent's own name for the tool
    subject: str  # the exact command, path, host, tool input or question
    diff: str = ""
    why: str = ""
    choices: tuple[str, ...] = ()


class Decision(Struct, frozen=True):
    allowed: bool
    text: str = ""  # a question's answer, or what to tell the agent about a denial


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
