"""launchd agents."""

import os
import plistlib
import time

from rotina.oversight.units.manager import WATCHDOG_MINUTES, Manager, Role, Unit
from rotina.oversight.units.writing import write_file

_SECONDS_TO_GO = 10


class Launchd(Manager):
    name = "launchd"

    def files(self, role: Role) -> list[str]:
        return [f"{self.user_home}/Library/LaunchAgents/{self._label(role)}.plist"]

    def write(self, unit: Unit) -> None:
        job: dict[str, object] = {"Label": self._label(unit.role), "ProgramArguments": list(unit.argv)}
        if unit.role == "watchdog":
            # Unlike StartInterval, this makes up on waking for a time that was slept through.
            job["StartCalendarInterval"] = [{"Minute": minute} for minute in range(0, 60, WATCHDOG_MINUTES)]
        else:
            job |= {
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ExitTimeOut": unit.seconds_to_stop,
                "AbandonProcessGroup": True,
                "ProcessType": "Interactive",  # or its runs would be throttled
            }
        write_file(self.files(unit.role)[0], plistlib.dumps(job), 0o644)

    def absence(self) -> str | None:
        succeeded, said = self.ask("launchctl", "print", _domain())
        return None if succeeded else said

    def reload(self) -> None:
        """launchd reads a file when its job is started after a stop."""

    def start(self, role: Role) -> None:
        if not self._is_loaded(role):
            self.tell("launchctl", "bootstrap", _domain(), self.files(role)[0])
        elif role != "watchdog":
            self.tell("launchctl", "kickstart", self._job(role))

    def stop(self, role: Role) -> None:
        if self._is_loaded(role):
            self.tell("launchctl", "bootout", self._job(role))
            # It may return before the job has gone, and until then the job cannot be loaded again.
            give_up = time.monotonic() + _SECONDS_TO_GO
            while self._is_loaded(role) and time.monotonic() < give_up:
                time.sleep(0.1)

    def after_logout(self) -> tuple[str, str] | None:
        return None  # agents belong to the login session, and there is nothing to switch on

    def _is_loaded(self, role: Role) -> bool:
        return self.ask("launchctl", "print", self._job(role))[0]

    def _label(self, role: Role) -> str:
        return f"local.{self.stem}.{role}"

    def _job(self, role: Role) -> str:
        return f"{_domain()}/{self._label(role)}"


def _domain() -> str:
    return f"gui/{os.getuid()}"
