"""The service as it is installed for a home."""

import os
import sys
from collections.abc import Mapping

from rotina.home import Home
from rotina.oversight.units.launchd import Launchd
from rotina.oversight.units.manager import Manager, Role
from rotina.oversight.units.systemd import Systemd

MANAGERS: dict[str, type[Manager]] = {"systemd": Systemd, "launchd": Launchd}
COMPANIONS: tuple[Role, ...] = ("watchdog", "web")


def manager_for(home: Home, environment: Mapping[str, str], name: str | None = None) -> Manager:
    """The one that is named, else the one that the service was installed with, else the system's."""
    if name is None and os.path.islink(home.service_link):
        name = "launchd" if os.readlink(home.service_link).endswith(".plist") else "systemd"
    return MANAGERS[name or ("launchd" if sys.platform == "darwin" else "systemd")](home, environment)


def reachable_manager(home: Home, environment: Mapping[str, str]) -> Manager | None:
    """None unless the service is installed and its manager answers, which over SSH it may not."""
    if not os.path.exists(home.service_link):
        return None
    manager = manager_for(home, environment)
    return None if manager.absence() else manager


def start_installed(home: Home, environment: Mapping[str, str]) -> bool:
    """Have the service manager start the scheduler, and what goes with it. False if there is none to ask."""
    if manager := reachable_manager(home, environment):
        start_companions(manager)
        manager.start("scheduler")
    return manager is not None


def start_companions(manager: Manager) -> None:
    for role in COMPANIONS:
        if os.path.exists(manager.files(role)[0]):
            manager.start(role)
