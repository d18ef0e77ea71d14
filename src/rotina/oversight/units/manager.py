"""What systemd and launchd have in common."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from rotina.home import Home
from rotina.model.errors import RefusedError
from rotina.model.text import digest

Role = Literal["scheduler", "watchdog", "web"]

WATCHDOG_MINUTES = 10
_PATIENCE_SECONDS = 120


class Unit(Struct, frozen=True):
    role: Role
    argv: Sequence[str]
    seconds_to_stop: int


class Manager(ABC):
    name: str

    def __init__(self, home: Home, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.user_home = environment.get("HOME") or os.path.expanduser("~")
        self.stem = f"rotina-{digest(home.state)[:8]}" if home.is_relocated else "rotina"

    @abstractmethod
    def files(self, role: Role) -> list[str]:
        """The first is the unit itself."""

    @abstractmethod
    def write(self, unit: Unit) -> None:
        """Also has it start at the next login or boot."""

    @abstractmethod
    def absence(self) -> str | None:
        """Why the manager cannot be reached from here, if it cannot."""

    @abstractmethod
    def reload(self) -> None: ...

    @abstractmethod
    def start(self, role: Role) -> None: ...

    @abstractmethod
    def stop(self, role: Role) -> None: ...

    @abstractmethod
    def after_logout(self) -> tuple[str, str] | None:
        """What happens when the user logs out, and the fix, unless the units go on."""

    def ask(self, *argv: str) -> tuple[bool, str]:
        """Whether the command succeeded, and what it said."""
        try:
            done = subprocess.run(
                argv, env=self.environment, input=b"", capture_output=True, cwd="/", timeout=_PATIENCE_SECONDS
            )
        except OSError as error:
            return False, f"{argv[0]}: {error.strerror}"
        except subprocess.TimeoutExpired:
            return False, f"{argv[0]} did not answer"
        said = done.stderr or done.stdout if done.returncode else done.stdout
        return not done.returncode, said.decode(errors="replace").strip().rstrip(".")

    def tell(self, *argv: str) -> None:
        succeeded, said = self.ask(*argv)
        if not succeeded:
            raise RefusedError(f"`{' '.join(argv)}` failed: {said}. Mend that, then `rotina service install`.")
