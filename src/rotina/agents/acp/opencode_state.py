"""Keeps a sandboxed opencode's state apart from the person's own.

Its database, login file, snapshots and cache can each name code for opencode to run, so a run writes none
of them. It gets folders of its own and one database for each conversation, and a conversation crosses
between the two sides only as opencode's exported text.

Run as a module, this brings a conversation over and opens it in opencode's terminal program.
"""

import contextlib
import functools
import os
import re
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from rotina.agents.acp.launch import Launch, extended, home_of, mirror, own_folder
from rotina.agents.acp.opencode_config import user_folders
from rotina.agents.acp.opencode_logins import lent_logins, replace_file
from rotina.agents.reach import beyond_reach
from rotina.model.errors import RotinaError, RunError
from rotina.model.limits import MEGABYTE
from rotina.model.permissions import Confinement
from rotina.model.transcript import Usage
from rotina.processes.supervisor import Supervisor, find_program, supervised
from rotina.sandbox import wrap

_BASES = {"XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state", "XDG_CACHE_HOME": ".cache"}
_LARGEST_EXPORT = 256 * MEGABYTE
_QUERY_SECONDS = 2

# A conversation's subagents have sessions of their own.
_SPENT = """
WITH RECURSIVE family(id) AS (
    SELECT ? UNION SELECT session.id FROM session, family WHERE parent_id = family.id
)
SELECT total(tokens_input + tokens_cache_read + tokens_cache_write), total(tokens_output + tokens_reasoning),
       total(cost)
FROM session WHERE id IN family
"""


class _Kept(Struct):
    """Where a conversation is kept apart. Runs cannot write this record."""

    folder: str
    database: str


class _Export(Struct):
    info: dict[str, Any]
    messages: list[Any]


class State:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = dict(environment)
        home = home_of(environment)
        self._bases = {name: environment.get(name) or f"{home}/{usual}" for name, usual in _BASES.items()}
        self.folders = [f"{base}/opencode" for base in self._bases.values()]
        self._data = Path(self.folders[0])
        self.database = str(self._data / environment.get("OPENCODE_DB", "opencode.db"))

    def folder_of(self, thread: str) -> str | None:
        kept = self._kept(thread)
        return kept.folder if kept else self._own_folder_of(thread)

    @contextlib.contextmanager
    def kept_apart(self, launch: Launch, thread: str | None, scratch: str, supervisor: Supervisor) -> Iterator[Launch]:
        kept = self._kept(thread) if thread else None
        database = kept.database if kept else self._new_database()
        record = msgspec.json.encode(_Kept(launch.confinement.folder, database))
        with self._confined(launch, database, scratch) as apart:
            if thread and self._own_folder_of(thread):
                outside = _unconfined(beyond_reach(self._environment, launch.confinement), "/")
                _carry(thread, outside, apart, scratch, supervisor)
            yield structs.replace(
                apart,
                began=lambda begun: replace_file(self._record(begun), record),
                meter=functools.partial(spent, database),
            )

    def bring_home(self, thread: str, supervisor: Supervisor) -> None:
        """Add what sandboxed runs have said in a conversation to the person's own opencode."""
        if kept := self._kept(thread):
            with tempfile.TemporaryDirectory(prefix="rotina-") as made:
                scratch = os.path.realpath(made)
                outside = _unconfined(self._environment, kept.folder if os.path.isdir(kept.folder) else "/")
                empty = own_folder(f"{scratch}/empty")
                sealed = Confinement(sandbox="read-only", network=False, folder=empty, temporary=empty)
                user_folders(self._environment)
                inside = structs.replace(outside, confinement=sealed)
                with self._confined(inside, kept.database, scratch) as apart:
                    _carry(thread, apart, outside, scratch, supervisor)

    @contextlib.contextmanager
    def _confined(self, launch: Launch, database: str, scratch: str) -> Iterator[Launch]:
        root = own_folder(f"{scratch}/opencode")
        # The run's commands see these variables too, and find the other programs' folders through links.
        bases = {name: mirror(real, f"{root}/{name}", without=["opencode"]) for name, real in self._bases.items()}
        data, state, cache = (f"{base}/opencode" for base in bases.values())
        _, real_state, real_cache = self.folders
        mirror(real_state, state, without=["locks"])
        mirror(real_cache, cache, without=["bin", "packages"])
        for installed in ("bin", "packages"):
            mirror(f"{real_cache}/{installed}", f"{cache}/{installed}")
        own_folder(data)
        # The database is a mount of its own, so that nothing else can be put in its place.
        confinement = extended(launch.confinement, writable=[root, os.path.dirname(database), database])
        environment = launch.environment | bases | {"OPENCODE_DB": database}
        with (
            lent_logins(self._data / "auth.json", Path(data, "auth.json")),
            lent_logins(self._data / "mcp-auth.json", Path(data, "mcp-auth.json")),
        ):
            yield structs.replace(launch, environment=environment, confinement=confinement)

    def _new_database(self) -> str:
        database = Path(tempfile.mkdtemp(dir=own_folder(f"{self._data}/rotina"), prefix=""), "opencode.db")
        database.touch()
        return str(database)

    def _record(self, thread: str) -> Path:
        return self._data / "rotina" / f"{re.sub(r'[^A-Za-z0-9_]', '-', thread)[:100]}.json"

    def _kept(self, thread: str) -> _Kept | None:
        try:
            kept = msgspec.json.decode(self._record(thread).read_bytes(), type=_Kept)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return kept if os.path.exists(kept.database) else None

    def _own_folder_of(self, thread: str) -> str | None:
        row = _query(self.database, "SELECT directory FROM session WHERE id = ?", thread)
        return str(row[0]) if row else None


def spent(database: str, thread: str) -> Usage | None:
    """Over the protocol, opencode reports only the last request of a turn."""
    row = _query(database, _SPENT, thread)
    return Usage(int(row[0]), int(row[1]), row[2]) if row else None


def _query(database: str, sql: str, thread: str) -> Any:
    if not os.path.isfile(database):
        return None
    deadline = time.monotonic() + _QUERY_SECONDS
    try:
        with contextlib.closing(sqlite3.connect(f"{Path(database).as_uri()}?mode=ro", uri=True)) as opened:
            opened.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            return opened.execute(sql, [thread]).fetchone()
    except sqlite3.Error as error:
        raise RunError("agent", f"Cannot read opencode's {database}: {error}. Try updating both.") from None


def _unconfined(environment: Mapping[str, str], folder: str) -> Launch:
    free = Confinement(sandbox="danger-full-access", network=True, folder=folder, temporary=folder)
    plain = {"OPENCODE_PURE": "1", "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
    return Launch(argv=[], environment={**environment, **plain}, confinement=free)


def _carry(thread: str, source: Launch, target: Launch, scratch: str, supervisor: Supervisor) -> None:
    """Messages that the target already has are left as they are."""
    try:
        exported = msgspec.json.decode(_opencode(["export", thread], source, supervisor), type=_Export)
    except msgspec.DecodeError as error:
        raise RunError("agent", f"opencode's export of {thread} cannot be read: {error}.") from None
    exported.info["id"] = thread
    exported.info.pop("permission", None)
    file = Path(own_folder(f"{scratch}/carried"), "conversation.json")
    file.write_bytes(msgspec.json.encode(exported))
    readable = structs.replace(target.confinement, read_only=(*target.confinement.read_only, str(file)))
    _opencode(["import", str(file)], structs.replace(target, confinement=readable), supervisor)


def _opencode(arguments: list[str], launch: Launch, supervisor: Supervisor) -> str:
    wrapped = wrap(["opencode", *arguments], launch.confinement, launch.environment)
    done = supervisor.run(wrapped.argv, launch.confinement.folder, wrapped.environment, limit=_LARGEST_EXPORT)
    if done.status:
        raise RunError("agent", f"`opencode {arguments[0]}` failed: {done.errors.strip()}")
    return done.output


def _open(thread: str) -> None:
    try:
        with supervised("Fetching the conversation", 300) as supervisor:
            State(os.environ).bring_home(thread, supervisor)
        os.execv(find_program("opencode", os.environ), ["opencode", f"--session={thread}"])
    except RotinaError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _open(sys.argv[1])
