"""The script that every unit runs. It lies in the home, which no other user and no sandboxed run can read."""

import os
import shlex
import sys
from collections.abc import Mapping

from rotina.home import Home
from rotina.model.variables import harmless_variables
from rotina.oversight.units.writing import write_file

_SCRIPT = """\
#!/bin/sh
# Written by `rotina service install`. Run that again after moving or reinstalling Rotina.
unset ROTINA_HOME ROTINA_DATABASE_URL XDG_DATA_HOME XDG_CONFIG_HOME
{exports}
cd /
case $1 in
    serve) exec >>{scheduler_log} 2>&1 ;;
    watchdog | web) exec >{state}/"$1".log 2>&1 ;;
esac
exec {python} -P -m rotina "$@"
"""


def path_of(home: Home) -> str:
    return home.path("service.sh")


def write_launcher(home: Home, environment: Mapping[str, str]) -> None:
    variables = harmless_variables(environment)
    # The PG variables are how a database URL leaves its password or certificates out.
    variables |= {name: environment[name] for name in environment if name.startswith(("ROTINA_DATABASE_URL", "PG"))}
    if home.is_relocated:
        variables["ROTINA_HOME"] = home.state
    script = _SCRIPT.format(
        exports="\n".join(f"export {name}={shlex.quote(variables[name])}" for name in variables if name.isidentifier()),
        scheduler_log=shlex.quote(home.scheduler_log),
        state=shlex.quote(home.state),
        python=shlex.quote(sys.executable),
    )
    write_file(path_of(home), os.fsencode(script), 0o700)
