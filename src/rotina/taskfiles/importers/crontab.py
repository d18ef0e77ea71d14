"""A crontab, as Debian's cron reads it and runs it."""

import os
import pwd
import re
import shlex
import shutil
import subprocess

from rotina.model.errors import InvalidError
from rotina.model.limits import check_size
from rotina.model.masking import is_secret_name
from rotina.taskfiles.front_matter import at_line
from rotina.taskfiles.importers.job import Job, Source, fed
from rotina.taskfiles.taskfile import read_source

_SHELL = "/bin/sh"
_PATH = "/usr/bin:/bin"
_SETTING = r"""([^\s='"]+|"[^"=]+"|'[^'=]+')\s*=[ \t]*(.*)"""
_ENTRY = r"(@\w+|(?:\S+\s+){4}\S+)\s+(\S.*)"
_COMMAND_AND_INPUT = r"((?:\\.?|[^\\%])*+)%?(.*)"
_WRAPPERS = "env exec nice ionice nohup sudo chronic timeout flock sh bash python python3 node php perl ruby".split()


def read(source: Source) -> list[Job]:
    path = source.path
    if path is None:
        return _jobs(source, "crontab -l", _installed_table(source))
    if not os.path.isdir(path):
        return _jobs(source, path, read_source(path))
    # In a folder, cron passes over names with a dot or the like, which is how people switch a table off.
    tables = [os.path.join(path, name) for name in sorted(os.listdir(path)) if re.fullmatch(r"[\w-]+", name)]
    return [job for table in tables if os.path.isfile(table) for job in _jobs(source, table, read_source(table))]


def _installed_table(source: Source) -> str:
    try:
        done = subprocess.run(["crontab", "-l"], env=source.environment, capture_output=True, text=True, input="")
    except FileNotFoundError:
        raise InvalidError("There is no `crontab` program on your PATH. Name a crontab file instead.") from None
    if done.returncode and "no crontab" not in done.stderr:
        raise InvalidError(f"`crontab -l` failed: {done.stderr.strip()}")
    check_size("The crontab", len(done.stdout.encode()))
    return done.stdout


def _jobs(source: Source, path: str, text: str) -> list[Job]:
    jobs, variables = [], {"SHELL": _SHELL, "PATH": _PATH, "HOME": source.user_home}
    folder, name = os.path.split(os.path.abspath(path))
    has_users = source.is_system_table or folder.endswith("/cron.d") or (folder.endswith("/etc") and name == "crontab")
    switch_off = "with `crontab -e`" if source.path is None else "in the table that cron reads"
    for number, row in enumerate(text.split("\n"), 1):
        line = row.lstrip()
        if not line or line.startswith("#"):
            continue
        if setting := re.fullmatch(_SETTING, line):
            variables[setting[1].strip("'\"")] = _value(path, number, setting[2].rstrip())
        elif line[0] in "0123456789*@":
            job = Job(where=f"{path}, line {number}", switch_off=f"Put a # before its line, {switch_off}.")
            with job.translating():
                _translate(job, line, dict(variables), source, has_users=has_users)
            jobs.append(job)
        else:
            # It may be a variable that the jobs below depend on, and cron refuses such a table too.
            raise at_line(path, number, "this is neither NAME=value nor a job. Mend it, or put a # before it.")
    return jobs


def _value(path: str, number: int, typed: str) -> str:
    """Nothing is expanded, a # is part of it, and space at its end is dropped even inside quotes."""
    if not typed.startswith(("'", '"')):
        return typed
    if typed.find(typed[0], 1) != len(typed) - 1:
        raise at_line(path, number, "the value's closing quote must end the line. A comment needs a line of its own.")
    return typed[1:-1].rstrip()


def _translate(job: Job, line: str, variables: dict[str, str], source: Source, *, has_users: bool) -> None:
    entry = re.fullmatch(_ENTRY, line)
    if not entry:
        raise InvalidError("A job is five time fields, or a name such as @daily, and then a command.")
    when, user = " ".join(entry[1].split()), pwd.getpwuid(os.getuid()).pw_name
    rest = _without_user(entry[2], user) if has_users else entry[2]
    job.title = f"cron-{_program(rest)}"
    if not has_users:
        _refuse_a_user_column(rest, variables["PATH"])
    variables["LOGNAME"] = user
    job.identity = (when, rest.rstrip(), *sorted(each for each in variables.items() if each[0] != "MAILTO"))
    # Debian's cron gives a job the system's locale, and nothing else of a login's.
    job.environment = {name: value for name, value in source.environment.items() if name == "LANG"}
    job.options = {
        **({"on": "start"} if when.lower() == "@reboot" else {"when": when}),
        "command": _shell_line(rest, variables["SHELL"]),
        "project": variables["HOME"],
        "env": [f"{name}={value}" for name, value in variables.items()],
        "tz": variables.get("CRON_TZ") or None,
        "report": "problems" if variables.get("MAILTO") == "" else None,
        "parallel": True,
        "timeout": "none",
        "leave_children": True,
    }
    job.notes += _notes(variables)


def _without_user(rest: str, user: str) -> str:
    owner, *command = rest.split(maxsplit=1)
    if not command:
        raise InvalidError("In a system table, a job has a user and then a command.")
    if owner != user:
        raise InvalidError(f"It runs as {owner}, and a task runs as whoever adds it. Import it as {owner}.")
    return command[0]


def _refuse_a_user_column(rest: str, search_path: str) -> None:
    first, *more = rest.split()
    try:
        pwd.getpwnam(first)
    except (KeyError, ValueError):
        return
    if more and not shutil.which(first, path=search_path):
        raise InvalidError(f"'{first}' is a user and not a program, so this looks like a system table. Add --system.")


def _shell_line(rest: str, shell: str) -> str:
    """The first % that no backslash escapes ends the command. The rest is its input, with % for each line end."""
    parts = re.fullmatch(_COMMAND_AND_INPUT, rest)
    assert parts is not None
    command = re.sub(r"\\([\\%])", r"\1", parts[1])
    given = re.sub(r"\\?%", lambda found: "\n" if found[0] == "%" else "%", parts[2])
    started = shlex.join([shell, "-c", command])
    if given:
        return fed(started, given.removesuffix("\n") + "\n")
    # An option's value loses the space at its end, which matters only after a backslash.
    return command if shell == _SHELL and not command.rstrip().endswith("\\") else f"exec {started}"


def _program(command: str) -> str:
    """A guess at what the job is about, for its name."""
    for step in re.split(r"&&|\|\||;", re.sub(r"""['"({]""", "", command[:500])):
        words = [word for word in step.split() if not re.match(r"[-\d<>]|\w+=|.*\.lock$", word)]
        names = [name for word in words if (name := os.path.basename(word)) not in _WRAPPERS]
        if names and names[0] not in ("cd", "test", "[", ".", "source", "sleep", "command"):
            return os.path.splitext(names[0])[0]
    return "job"


def _notes(variables: dict[str, str]) -> list[str]:
    notes = []
    if address := variables.get("MAILTO"):
        notes.append(f"Its output goes to the inbox, not by mail to {address}. For mail, add --notify mailto://….")
    if zone := variables.get("CRON_TZ"):
        notes.append(
            f"Its times are read in {zone}, as CRON_TZ asks. Debian's cron ignores that and uses the system's."
        )
    if secrets := [name for name in variables if is_secret_name(name)]:
        notes.append(f"Stored in clear: {', '.join(secrets)}. An --env-file would keep them out of the ledger.")
    return notes
