"""Where Rotina keeps things."""

import contextlib
import os
from collections.abc import Mapping

from msgspec import Struct

from rotina.model.errors import RefusedError


class Home(Struct, frozen=True):
    state: str
    config: str
    is_relocated: bool = True

    @classmethod
    def find(cls, environment: Mapping[str, str] = os.environ) -> "Home":
        if chosen := environment.get("ROTINA_HOME"):
            return cls.at(chosen)
        import platformdirs

        folders = platformdirs.user_data_dir("rotina"), platformdirs.user_config_dir("rotina")
        return cls(os.path.realpath(folders[0]), os.path.realpath(folders[1]), is_relocated=False)

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> "Home":
        real = os.path.realpath(os.path.expanduser(folder))
        return cls(real, real)

    def create(self) -> None:
        for folder in {self.state, self.config}:
            try:
                os.makedirs(folder, 0o700, exist_ok=True)
            except OSError as error:
                raise RefusedError(
                    f"Cannot create {folder}: {error.strerror}. Set ROTINA_HOME to a folder that you can write."
                ) from None

    def path(self, *parts: object) -> str:
        return "/".join([self.state, *map(str, parts)])

    @property
    def ledger(self) -> str:
        return self.path("ledger.db")

    @property
    def config_file(self) -> str:
        return f"{self.config}/config.toml"

    @property
    def scheduler_lock(self) -> str:
        """Locked by the scheduler, and holds its process id."""
        return self.path("scheduler.lock")

    @property
    def scheduler_log(self) -> str:
        return self.path("scheduler.log")

    @property
    def bell(self) -> str:
        """A named pipe that the scheduler listens to. Unlike a socket's, its path may be of any length."""
        return self.path("scheduler.bell")

    @property
    def service_link(self) -> str:
        """Points at the service unit that brings the scheduler back after a reboot."""
        return self.path("service")

    @property
    def team_file(self) -> str:
        """Where the shared ledger is, once this home has worked for a team."""
        return self.path("team.json")

    @property
    def host_file(self) -> str:
        return self.path("host")

    def task_state(self, task_id: int) -> str:
        return self.path("state", task_id)

    def run_folder(self, run_id: int) -> str:
        return self.path("runs", run_id)

    def scratch(self, run_id: int) -> str:
        return self.path("scratch", run_id)

    def ring(self, sound: bytes = b"!") -> bool:
        """Have the scheduler look at the ledger now. False if there is none to hear it."""
        try:
            bell = os.open(self.bell, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return False
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(bell, sound)
        os.close(bell)
        return True

    def has_scheduler(self) -> bool:
        return self.ring(b"")
