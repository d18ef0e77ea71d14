"""Chooses the system's sandbox, proves that it works, and wraps a command in it."""

import functools
import subprocess
import sys
from collections.abc import Mapping, Sequence

from msgspec import Struct

from rotina.model.errors import RunError
from rotina.model.permissions import Confinement
from rotina.processes.supervisor import find_program
from rotina.sandbox.layout import Layout

if sys.platform == "darwin":
    from rotina.sandbox import seatbelt as system
else:
    from rotina.sandbox import bubblewrap as system

_PROBE_SECONDS = 30
# These make the dynamic loader run code from a folder of their choice, which may be the project.
_LOADER_VARIABLES = ("LD_", "DYLD_", "GCONV_PATH")


class Wrapped(Struct, frozen=True):
    """Start `argv` with exactly `environment`."""

    argv: list[str]
    enforced_by: str
    environment: dict[str, str]


def wrap(argv: Sequence[str], confinement: Confinement, environment: Mapping[str, str]) -> Wrapped:
    if not confinement.sandboxed:
        return Wrapped(list(argv), "none", dict(environment))
    program = require(environment)
    if confinement.access_to(program) == "write":
        raise RunError(
            "setup",
            f"The run could overwrite {program}, which enforces its sandbox. "
            "Give it a narrower project or --writable folder.",
        )
    inside = {name: value for name, value in environment.items() if name.startswith(_LOADER_VARIABLES)}
    outside = {name: value for name, value in environment.items() if name not in inside}
    command = [find_program(argv[0], environment), *argv[1:]]
    confined = system.confine(program, Layout.of(confinement), command, inside)
    return Wrapped(confined, system.NAME, outside | {"TMPDIR": confinement.temporary})


def require(environment: Mapping[str, str]) -> str:
    """The sandbox's program, once it has been seen to work. Otherwise the error gives the fix."""
    program = system.find(environment)
    _probe(program)
    return program


@functools.cache  # a failure is not remembered, so a fix takes effect without a restart
def _probe(program: str) -> None:
    argv = system.confine(program, Layout(folder="/", network=False), ["/bin/sh", "-c", ":"], {})
    try:
        tried = subprocess.run(argv, input=b"", capture_output=True, env={}, cwd="/", timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise system.forbidden(str(error)) from None
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip()
        raise system.forbidden(said or f"exit status {tried.returncode}")
