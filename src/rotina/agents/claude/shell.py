"""How the commands of Claude Code's shell tool are confined."""

import os
import shlex
import shutil
import sys

from msgspec.structs import replace

from rotina import sandbox
from rotina.agents.claude.profile import Denials, Profile
from rotina.agents.reach import beyond_reach
from rotina.agents.transport import Message
from rotina.model.errors import RunError
from rotina.model.permissions import Confinement, is_within

_LOGIN_VARIABLES = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
]
_KEY_STORES = (".ssh", ".aws", ".gnupg")  # Claude Code's sandbox hides these by itself
_SYSTEM = "Seatbelt" if sys.platform == "darwin" else "bubblewrap"


class Shell:
    """Claude Code's own sandbox, except where it cannot do the job.

    It cannot open a folder inside one that it holds read-only, such as the task's state in a read-only
    project. Then commands run in Rotina's sandbox instead, unless that would drop one of the user's denials.
    """

    def __init__(self, confinement: Confinement, profile: Profile, denials: Denials) -> None:
        self._confinement = confinement
        self._profile = profile
        self._denials = denials
        self._outside = beyond_reach(profile.environment, confinement)
        self._paths = {
            wanted: [path for path, access in confinement.layers() if access == wanted]
            for wanted in ("write", "read", "none")
        }
        self._sealed = [path for path in self._paths["read"] if self._needs_sealing(path)]
        shut_in = [path for path in self._paths["write"] if any(is_within(path, seal) for seal in self._sealed)]
        self._stands_in = bool(shut_in) and not denials.need_its_sandbox
        self.may_leave = denials.may_leave or not confinement.sandboxed
        self.shut_in = [] if self._stands_in else shut_in

    @property
    def enforced_by(self) -> str:
        if not self._confinement.sandboxed:
            return "none"
        return _SYSTEM if self._stands_in else f"Claude Code's sandbox ({_SYSTEM})"

    def require(self) -> None:
        sandbox.require(self._outside)
        if sys.platform == "linux" and not shutil.which("socat", path=self._outside["PATH"]):
            raise RunError(
                "setup",
                "Claude Code's sandbox needs socat, which is not on the task's PATH. Install it: "
                "`sudo apt install socat` on Debian and Ubuntu, `sudo dnf install socat` on Fedora.",
            )

    def sandbox_settings(self, *, may_ask: bool) -> Message:
        denials, paths = self._denials, self._paths
        unhidden = [path for path in paths["read"] if self._confinement.access_to(os.path.dirname(path)) == "none"]
        # Hiding a file that is not there yet would not stop a command from creating it.
        absent = [path for path in paths["none"] if not os.path.lexists(path) and self._is_exposed(path)]
        return {
            "enabled": True,
            "failIfUnavailable": True,
            "autoAllowBashIfSandboxed": not self._stands_in,
            "allowUnsandboxedCommands": self._stands_in or (may_ask and self.may_leave),
            "filesystem": {
                "allowWrite": paths["write"],
                "denyWrite": self._sealed + absent + denials.unwritable,
                "denyRead": paths["none"] + denials.unreadable,
                "allowRead": unhidden,
            },
            "network": {
                "allowedDomains": ["*"] if self._confinement.network else [],
                "deniedDomains": denials.domains,
            },
            "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in self._secrets()]},
        }

    def preamble(self, only_inside: str) -> str:
        """Lines that Claude Code runs before each command in the same shell, be it sandboxed or not.

        Outside, the project's folders come last on the PATH: leave to run `git` is not leave to run one that
        was planted in `.venv/bin`.
        """
        unset = f"unset {shlex.join(_LOGIN_VARIABLES)}\n"
        if not self._confinement.sandboxed:
            return unset + self._restoring()
        folders = dict.fromkeys(os.get_exec_path(self._outside) + os.get_exec_path(self._profile.environment))
        outside = f"export PATH={shlex.quote(os.pathsep.join(folders))}\n"
        return f'{unset}if [ -n "${{SANDBOX_RUNTIME-}}" ]; then\n{self._restoring()}{only_inside}else\n{outside}fi\n'

    def confined(self, call: Message) -> Message:
        """The input with which a command stays in the sandbox."""
        if not self._stands_in:
            return call | {"dangerouslyDisableSandbox": False}
        stores = [str(path) for name in _KEY_STORES if (path := self._profile.home / name).exists()]
        confinement = replace(self._confinement, hidden=(*self._confinement.hidden, *stores))
        script = f"unset {shlex.join(self._secrets())}\n{self._restoring()}{call.get('command', '')}"
        argv = sandbox.wrap(["bash", "-c", script], confinement, self._outside).argv
        return call | {"command": shlex.join(argv), "dangerouslyDisableSandbox": True}

    def _restoring(self) -> str:
        """What Claude Code itself was not given, and what it or the user's shell profile may change."""
        variables = self._profile.environment | {"TMPDIR": self._confinement.temporary}
        if self._confinement.temporary in self.shut_in:
            del variables["TMPDIR"]
        return "".join(
            f"export {shlex.quote(f'{name}={value}')}\n"
            for name, value in variables.items()
            if name in ("PATH", "TMPDIR") or name not in self._outside
        )

    def _secrets(self) -> list[str]:
        return [*_LOGIN_VARIABLES, *self._denials.variables]

    def _needs_sealing(self, path: str) -> bool:
        holds_writable = any(is_within(inner, path) for inner in self._paths["write"])
        return self._confinement.sandboxed and (self._is_exposed(path) or not holds_writable)

    def _is_exposed(self, path: str) -> bool:
        """Whether it could be written unless denied. Claude Code opens its working folder unasked."""
        return path == self._confinement.folder or self._confinement.access_to(os.path.dirname(path)) == "write"
