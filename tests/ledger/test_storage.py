"""The SQLite file: all of the data or a clear refusal, never an empty list."""

import contextlib
import resource
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys

import pytest

from rotina.home import Home
from rotina.ledger import schema
from rotina.ledger.sqlite import open_sqlite
from rotina.service import catalog, runs, scheduler
from tests.support.waiting import eventually


@pytest.fixture
def ledger(rotina):
    """A closed ledger with tasks in it."""
    for number in range(200):
        rotina.add(f"t{number}", command="true " + "x" * 2000)
    rotina.disconnect()
    return rotina.home / "ledger.db"


@pytest.fixture
def next_release(tmp_path):
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    return lambda script: (folder / "9999_next.sql").write_text(script) and str(folder)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"not a database" * 100],
    ids=["cut in half", "emptied", "overwritten"],
)
def test_a_damaged_ledger_is_refused_and_left_untouched(rotina, ledger, damage):
    damaged = damage(ledger.read_bytes())
    ledger.write_bytes(damaged)
    for command in (["list", "--json"], ["add", "new", "--command", "true"], ["serve"]):
        refused = rotina(*command, expect=1)
        assert (refused.stdout, str(ledger) in refused.stderr, "untouched" in refused.stderr) == ("", True, True)
    assert ledger.read_bytes() == damaged


def test_a_ledger_from_a_newer_release_is_refused(rotina, ledger):
    with contextlib.closing(sqlite3.connect(ledger)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "Upgrade Rotina" in rotina("list", expect=1).stderr


def test_a_migration_follows_a_backup(rotina, ledger, next_release):
    home = Home.at(rotina.home)
    database = open_sqlite(home)
    before = database.version()
    schema.migrate(database, home, next_release("ALTER TABLE tasks ADD COLUMN colour TEXT;\n"))
    assert (database.version(), len(database.rows("SELECT colour FROM tasks"))) == (before + 1, 200)
    database.close()
    shutil.copy(rotina.home / "backups" / f"ledger-format-{before}.db", ledger)
    assert len(rotina.json("list")) == 200


def test_a_migration_killed_halfway_changes_nothing(rotina, ledger, next_release):
    folder = next_release("UPDATE tasks SET state = 'deleted';\nUPDATE definitions SET body = '';\nSELECT die();\n")
    script = f"""
import os, signal
from rotina.home import Home
from rotina.ledger import schema, sqlite
database = sqlite.open_sqlite(home := Home.at({str(rotina.home)!r}))
database.execute("PRAGMA cache_size = 2")
database._connection.create_function("die", 0, lambda: os.kill(os.getpid(), signal.SIGKILL))
schema.migrate(database, home, {folder!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert [task["schedule"] for task in rotina.json("list")] == ["by hand"] * 200


def test_a_backup_is_a_whole_ledger_and_replaces_nothing(rotina, outside):
    rotina.add("t", command="echo kept")
    rotina.run("t")
    copy = outside / "ledger.db"
    assert rotina.json("backup", copy) == {"path": str(copy)}
    assert "already exists" in rotina("backup", copy, expect=1).stderr
    assert rotina("log", "1", env={"ROTINA_HOME": str(outside)}).stdout == "kept\n"
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600


def test_the_default_home_is_private(rotina):
    del rotina.environment["ROTINA_HOME"]
    rotina("list")
    home = rotina.user_home / ".local/share/rotina"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home, home / "ledger.db")] == [0o700, 0o600]


def test_twenty_processes_add_while_runs_finish_and_another_pauses(rotina):
    rotina.add("busy", when="every 1s", no_project=True, command="echo $ROTINA_RUN")
    rotina.add("paused", when="every 1s", no_project=True, command="true")
    rotina.serve()
    adding = [rotina.spawn("add", f"t{number}", "--command", "true") for number in range(20)]
    rotina("pause", "paused")
    assert [process.wait(120) for process in adding] == [0] * 20
    eventually(lambda: rotina.history("busy"))
    states = {task.name: task.state for task in catalog.every(rotina.context)}
    assert states == {"busy": "active", "paused": "paused", **{f"t{number}": "active" for number in range(20)}}


def test_several_first_commands_at_once_make_one_ledger_and_one_scheduler(rotina):
    adding = [rotina.spawn("add", f"t{number}", "--when", "in 3 days", "--command", "true") for number in range(4)]
    assert [process.wait(120) for process in adding] == [0] * 4
    assert (rotina.json("status")["active_tasks"], list(rotina.home.glob("*.new*"))) == (4, [])


def test_a_result_that_a_full_disk_would_not_take_is_kept_across_a_restart(rotina, outside):
    rotina.add("t", command=f"echo; while [ ! -e {outside}/go ]; do sleep 0.02; done; echo result")
    server = rotina.serve(stderr=subprocess.PIPE)
    run = rotina.start("t")
    eventually(lambda: rotina.log(run.id))
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    (outside / "go").touch()
    assert any("Cannot use the ledger" in line for line in server.stderr)
    eventually(lambda: list(rotina.home.glob("unsaved/*")))
    rotina.kill_scheduler()
    assert runs.get(rotina.context, run.id).state == "running"
    scheduler.start(rotina.context)
    assert (rotina.finished(run.id).state, rotina.finished(run.id).summary) == ("succeeded", "result")
