"""systemd user units."""

import os
import re

from rotina.oversight.units.manager import WATCHDOG_MINUTES, Manager, Role, Unit
from rotina.oversight.units.writing import write_file, write_link

_KEPT_UP = """\
[Unit]
Description=Rotina's {role}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=10
# Rotina ends its own runs, in its own time, and leaves the daemons of --leave-children alone.
KillMode=process
TimeoutStopSec={seconds_to_stop}
OOMPolicy=continue

[Install]
WantedBy=default.target
"""
_ONE_LOOK = """\
[Unit]
Description=Rotina's {role}

[Service]
Type=oneshot
ExecStart={command}
TimeoutStartSec=5min
"""
_TIMER = f"""\
[Unit]
Description=Timer of Rotina's watchdog

[Timer]
OnCalendar=*:0/{WATCHDOG_MINUTES}

[Install]
WantedBy=timers.target
"""


class Systemd(Manager):
    name = "systemd"

    def files(self, role: Role) -> list[str]:
        config = self.environment.get("XDG_CONFIG_HOME") or f"{self.user_home}/.config"
        service, started = f"{self._base(role)}.service", self._started(role)
        target = "timers" if role == "watchdog" else "default"
        names = dict.fromkeys([service, started, f"{target}.target.wants/{started}"])
        return [f"{config}/systemd/user/{name}" for name in names]

    def write(self, unit: Unit) -> None:
        *files, wanted = self.files(unit.role)
        template = _ONE_LOOK if unit.role == "watchdog" else _KEPT_UP
        command = " ".join(map(_quoted, unit.argv))
        text = template.format(role=unit.role, command=command, seconds_to_stop=unit.seconds_to_stop)
        for path, content in zip(files, (text, _TIMER), strict=False):
            write_file(path, content.encode(), 0o644)
        write_link(wanted, files[-1])  # all that `systemctl enable` does

    def absence(self) -> str | None:
        succeeded, said = self.ask("systemctl", "--user", "show", "--property=Version")
        return None if succeeded else said

    def reload(self) -> None:
        self.tell("systemctl", "--user", "daemon-reload")

    def start(self, role: Role) -> None:
        self.tell("systemctl", "--user", "start", self._started(role))

    def stop(self, role: Role) -> None:
        if self.ask("systemctl", "--user", "is-active", self._started(role))[1] not in ("inactive", "failed"):
            self.tell("systemctl", "--user", "stop", self._started(role))

    def after_logout(self) -> tuple[str, str] | None:
        if self.ask("loginctl", "show-user", str(os.getuid()), "--property=Linger") == (True, "Linger=yes"):
            return None
        return "Lingering is off, so nothing runs while you are logged out.", "Run `loginctl enable-linger`."

    def _base(self, role: Role) -> str:
        return self.stem if role == "scheduler" else f"{self.stem}-{role}"

    def _started(self, role: Role) -> str:
        return f"{self._base(role)}.{'timer' if role == 'watchdog' else 'service'}"


def _quoted(argument: str) -> str:
    """systemd expands `%` and `$` inside quotes too."""
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\x{ord(found[0]):02x}", argument)
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'
