"""Runs a shell line inside the run's sandbox: the command, the gates, --setup and --check alike."""

from collections.abc import Mapping
from typing import NamedTuple

from rotina.execution.context import Execution
from rotina.model.errors import RunError
from rotina.model.permissions import Confinement
from rotina.processes.process import Process
from rotina.processes.supervisor import Completed

_EXCERPT_BYTES = 2000
_NOT_FOUND = 127


class Streamed(NamedTuple):
    status: int
    excerpt: str  # the start and the end of the output


def stream(
    execution: Execution, line: str, *, confinement: Confinement | None = None, leave_children: bool = False
) -> Streamed:
    """Run it with no input, and record its output as it comes."""
    argv, environment = _sandboxed(execution, line, execution.environment, confinement)
    with execution.supervisor.start(
        argv, execution.folder, environment, only_output=True, leave_children=leave_children
    ) as process:
        excerpt = _record(execution, process)
        return Streamed(process.wait(), excerpt)


def capture(
    execution: Execution,
    line: str,
    *,
    limit: int,
    given: bytes = b"",
    variables: Mapping[str, str] | None = None,
    confinement: Confinement | None = None,
) -> Completed:
    """Run it for its output, which is returned whole, unmasked and unrecorded."""
    argv, environment = _sandboxed(execution, line, {**execution.environment, **(variables or {})}, confinement)
    return execution.supervisor.run(argv, execution.folder, environment, given=given, limit=limit)


def run_setup(execution: Execution) -> None:
    """Run --setup, if there is one: inside the sandbox, but with network."""
    if line := execution.options.setup:
        from rotina.execution.confinement import confine

        execution.note(f"Setting up: {line}")
        status, said = stream(execution, line, confinement=confine(execution, network=True))
        if status:
            raise failure("setup", "The --setup command", status, said)


def run_check(execution: Execution) -> None:
    if line := execution.options.check:
        execution.note(f"Checking: {line}")
        status, said = stream(execution, line)
        if status:
            raise failure("check", "The --check command", status, said)


def flag_denials(execution: Execution, said: str) -> None:
    """A sandboxed command that ran into its limits and exited 0 all the same must not pass for quiet."""
    if said and execution.permissions.sandbox != "danger-full-access":
        from rotina.agents.denials import shows_denial
        from rotina.execution.confinement import confine

        if shows_denial(said, confine(execution)):
            execution.outcome.problems.append("Its output shows that the sandbox blocked part of the command.")


def failure(reason: str, what: str, status: int, said: str) -> RunError:
    """The error for a shell line that ended badly."""
    if status == _NOT_FOUND and "not found" in said:
        return RunError(
            "setup",
            f"{what} needs a program that is not on the task's PATH. Install it, or save the PATH again with "
            f"`rotina edit NAME --refresh-env`.\n{said.strip()}",
        )
    ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return RunError(reason, f"{what} {ending}.\n{said.strip()}".strip())


def _sandboxed(
    execution: Execution, line: str, environment: Mapping[str, str], confinement: Confinement | None
) -> tuple[list[str], Mapping[str, str]]:
    argv = ["/bin/sh", "-c", line]
    enforced_by = "none"
    if execution.permissions.sandbox != "danger-full-access":
        from rotina.execution.confinement import confine
        from rotina.sandbox import wrap

        wrapped = wrap(argv, confinement or confine(execution), environment)
        argv, environment, enforced_by = list(wrapped.argv), wrapped.environment, wrapped.enforced_by
    execution.outcome.enforced_by = execution.outcome.enforced_by or enforced_by
    return argv, environment


def _record(execution: Execution, process: Process) -> str:
    recorder, excerpt = execution.recorder, _Excerpt()

    def keep(data: bytes) -> None:
        recorder.output(data)
        excerpt.add(data)

    try:
        while True:
            if (patience := recorder.patience()) == 0:
                recorder.store()
                continue
            try:
                chunk = process.read(patience)
            except TimeoutError:
                continue
            if chunk is None:
                break
            keep(recorder.secrets.stream(chunk.data))
    finally:
        keep(recorder.secrets.end_of_stream())
    return excerpt.text()


class _Excerpt:
    def __init__(self) -> None:
        self._start = self._end = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = _EXCERPT_BYTES - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[max(room, len(data) - _EXCERPT_BYTES) :])[-_EXCERPT_BYTES:]

    def text(self) -> str:
        cut = self._size - len(self._start) - len(self._end)
        middle = f"\n[… {cut:,} bytes cut; `rotina log` has more …]\n".encode() if cut else b""
        return (self._start + middle + self._end).decode(errors="replace").strip("\r\n").rstrip()
