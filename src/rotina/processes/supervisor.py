"""Starts all the programs of one run, under one stop switch and one time limit."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rotina.model.errors import RunError
from rotina.model.limits import MEGABYTE
from rotina.model.permissions import is_within
from rotina.processes.control import Control, HaltedError
from rotina.processes.pool import KeeperPool
from rotina.processes.process import Process
from rotina.processes.sweep import MARK_VARIABLE


class Completed(NamedTuple):
    status: int
    output: str
    errors: str


class Supervisor:
    def __init__(self, pool: KeeperPool, control: Control, mark: str, distrusted: Sequence[str] = ()) -> None:
        self.control = control
        self.distrusted = distrusted  # folders that the run may write, so no program is taken from them
        self._pool = pool
        self._mark = mark

    def start(
        self,
        argv: Sequence[str],
        folder: str,
        environment: Mapping[str, str],
        *,
        only_output: bool = False,
        leave_children: bool = False,
    ) -> Process:
        """Start a program with exactly `environment`, on whose PATH it is looked up.

        With `only_output` it has no input, and its errors are part of its output.
        """
        self.control.check()
        program = find_program(argv[0], environment, self.distrusted)
        process = Process(self._pool, self.control, leave_children=leave_children)
        marked = {**environment, MARK_VARIABLE: self._mark}
        process.spawn([program, *argv[1:]], folder, marked, only_output=only_output)
        return process

    def run(
        self,
        argv: Sequence[str],
        folder: str,
        environment: Mapping[str, str],
        *,
        given: bytes = b"",
        limit: int = 16 * MEGABYTE,
    ) -> Completed:
        """Run a program to its end and collect what it prints, which may be `limit` bytes at most."""
        output, errors = bytearray(), bytearray()
        with self.start(argv, folder, environment) as process:
            process.write(given)
            process.close_input()
            while chunk := process.read():
                (errors if chunk.is_error else output).extend(chunk.data)
                if len(output) + len(errors) > limit:
                    raise RunError("output", f"{argv[0]} printed over {limit // MEGABYTE} MB.")
            status = process.wait()
        return Completed(status, output.decode(errors="backslashreplace"), errors.decode(errors="replace"))

    def afresh(self, seconds: float) -> "Supervisor":
        """For clean-up, which must happen even though the run was stopped or ran out of time."""
        return Supervisor(self._pool, Control(seconds), self._mark, self.distrusted)


@contextlib.contextmanager
def supervised(what: str, seconds: float) -> Iterator[Supervisor]:
    """A supervisor for work outside any run."""
    with KeeperPool() as pool:
        try:
            yield Supervisor(pool, Control(seconds), os.urandom(8).hex())
        except HaltedError:
            raise RunError("timeout", f"{what} took longer than {seconds:g} seconds.") from None


def find_program(name: str, environment: Mapping[str, str], distrusted: Sequence[str] = ()) -> str:
    if os.path.isabs(name):
        return name
    path = environment.get("PATH", os.defpath)
    # A relative entry would find whatever a run has planted in its folder.
    entries = filter(os.path.isabs, path.split(os.pathsep))
    planted = None
    for found in filter(None, (shutil.which(name, path=entry) for entry in entries)):
        places = os.path.realpath(os.path.dirname(found)), os.path.realpath(found)
        if not any(is_within(place, folder) for place in places for folder in distrusted):
            return found
        planted = planted or found
    if planted:
        raise RunError(
            "setup",
            f"{planted} lies in a folder that this run may write, so it is not started outside the sandbox. "
            f"Install '{name}' elsewhere, or give the task a narrower project.",
        )
    raise RunError(
        "setup",
        f"'{name}' is not on the task's PATH ({path}). Install it, or save the PATH again with "
        "`rotina edit NAME --refresh-env`.",
    )
