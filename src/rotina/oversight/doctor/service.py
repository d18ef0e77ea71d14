"""Whether anything brings the scheduler back."""

import os
from collections.abc import Mapping

from rotina.home import Home
from rotina.oversight.doctor.findings import ok, problem, warning
from rotina.oversight.records import Check
from rotina.oversight.units import launcher
from rotina.oversight.units.installed import manager_for


def service(home: Home, environment: Mapping[str, str]) -> Check:
    if not os.path.exists(home.service_link):
        return warning("service", "Nothing brings the scheduler back after a reboot.", "`rotina service install`.")
    manager = manager_for(home, environment)
    starts, said = manager.ask("/bin/sh", launcher.path_of(home), "--version")
    if not starts:
        return problem("service", f"The service cannot start Rotina: {said}.", "`rotina service install` again.")
    if absence := manager.absence():
        text = f"The service is installed, but {manager.name} does not answer: {absence}."
        return warning("service", text, "Try again from a login session on this machine.")
    if trouble := manager.after_logout():
        return warning("service", *trouble)
    return ok("service", f"{manager.name} starts the scheduler: {os.readlink(home.service_link)}.")
