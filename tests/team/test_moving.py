"""A ledger goes into PostgreSQL whole, and a backup brings it out again."""

import contextlib
import shutil
import sqlite3

import pytest

from rotina.ledger import copying, holds, schema
from rotina.model.errors import LedgerError, RefusedError
from rotina.model.outcome import Piece
from rotina.model.transcript import Usage
from rotina.scheduler.events import publish
from rotina.service import runs, scheduler, tasks, team
from tests.support.team import name_home
from tests.support.world import World


@pytest.fixture
def old(tmp_path):
    """One machine's ledger, with a past and with work under way."""
    name_home(tmp_path / "rotina", "laptop")
    world = World(tmp_path)
    world.add("hourly", when="hourly", no_project=True)
    world.add("agent", prompt="Say 'local',\tor \\N.", on="start")
    world.add("gone")
    world.run("hourly", verdict="finding", summary="local", output=[Piece(0, "output", b"\0\xff\\n")])
    world.run("agent", state="failed", reason="login", usage=Usage(3, 4, 0.1 + 0.2))
    with world.db.write():
        publish(world.db, "start", {}, world.now, key="local:boot-1", listeners=[])
    runs.start(world.context, "hourly")
    world.tick()
    world.run("gone")
    tasks.delete(world.context, ["gone"])
    with world.db.write():
        world.db.execute("DELETE FROM runs WHERE id = 4")  # its id must not come again
    yield world
    world.db.close()


def contents(db, tables):
    return {table: sorted((tuple(row) for row in db.rows(f"SELECT * FROM {table}")), key=repr) for table in tables}


def test_every_row_arrives_under_the_machines_new_name_and_work_goes_on(old, ledger):
    tables = copying.tables(old.db)
    before = contents(old.db, tables)
    moved = team.move(old.context.home, ledger)
    assert moved.rows == {table: len(rows) for table, rows in before.items()}

    new = World(old.root)
    after = repr(contents(new.db, tables))
    assert (new.db.is_shared, after.replace("laptop", "local")) == (True, repr(before))
    assert [after.count(name) for name in ("'local'", "host:local", "hold:local", "local:boot")] == [3, 0, 0, 0]
    new.running = old.running
    new.finish()
    new.run("agent", agent_answered=True)
    assert (holds.here(new.db), [item.reason for item in new.inbox()]) == ({}, [None, "recovered"])
    new.sleep("1h")
    assert [(run.id, run.host) for run in new.history()] == [(number, "laptop") for number in (1, 2, 3, 5, 6)]
    new.db.close()


def test_the_old_ledger_can_be_read_and_starts_nothing(old, ledger, rotina):
    moved = team.move(old.context.home, ledger)
    with pytest.raises(LedgerError, match="moved to PostgreSQL"):  # a program that had it open
        old.sleep("1h")
    shutil.copy(moved.old_ledger, rotina.home / "ledger.db")
    assert [task["name"] for task in rotina.json("list", env={"ROTINA_AUTOSTART": "0"})] == ["agent", "hourly"]
    assert "moved to PostgreSQL" in rotina("run", "agent", expect=1).stderr


@pytest.mark.parametrize("lost", [b"COPY runs", b"COMMIT"])
def test_a_move_that_is_cut_short_leaves_one_working_ledger_at_most_and_can_be_finished(old, ledger, relay, lost):
    relay.drop_after = lost
    with pytest.raises(LedgerError):
        team.move(old.context.home, relay.through(ledger))
    assert copying.is_frozen(old.db) == (lost == b"COMMIT")
    assert team.move(old.context.home, ledger).rows["runs"] == 3


def test_a_used_target_and_a_running_scheduler_are_refused(rotina, machine, ledger):
    rotina.add("own", command="true")
    rotina.serve()
    assert "rotina team move" in rotina("list", env=ledger, expect=1).stderr
    assert "rotina service stop" in rotina("team", "move", env=ledger, expect=1).stderr
    scheduler.stop(rotina.context)
    machine("other").add("theirs", command="true")
    assert "already has data (tasks" in rotina("team", "move", env=ledger, expect=1).stderr
    assert rotina.run("own").state == "succeeded"


def test_a_backup_restores_into_an_empty_database(old, ledger, postgres, rotina):
    tables = copying.tables(old.db)
    team.move(old.context.home, ledger)
    with contextlib.closing(World(old.root).db) as db:
        before = contents(db, tables)
    assert rotina.json("backup", "copy.db", env=ledger) == {"path": str(rotina.project / "copy.db")}

    empty = postgres.new_ledger()
    shutil.copy(rotina.project / "copy.db", rotina.home / "ledger.db")
    assert "3 tasks and 3 runs" in rotina("team", "move", env=empty).stdout
    assert contents(rotina.context.db, tables) == before
    assert runs.start(rotina.context, "agent").id == 5
    with pytest.raises(RefusedError, match="no ledger to move"):
        team.move(rotina.context.home, empty)


def test_a_migration_follows_a_backup_and_a_newer_format_is_refused(tmp_path, postgres):
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    (folder / "9999_next.sql").write_text("ALTER TABLE tasks ADD COLUMN colour TEXT;\n")
    ledger = postgres.new_database()
    world = World(tmp_path, **ledger)
    world.add("t")
    before = world.db.version()
    schema.migrate(world.db, world.context.home, str(folder))
    assert world.db.column("SELECT colour FROM tasks") == [None]
    world.db.close()
    with contextlib.closing(sqlite3.connect(tmp_path / f"rotina/backups/ledger-format-{before}.db")) as backup:
        assert backup.execute("SELECT name FROM tasks").fetchall() == [("t",)]
    with pytest.raises(LedgerError, match="Upgrade Rotina"):
        World(tmp_path, **ledger)
