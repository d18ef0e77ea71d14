"""What the ledger asks of a database, when that database is across a network."""

import contextlib
import threading

import pytest

from rotina.home import Home
from rotina.ledger import link, schema
from rotina.model.errors import InvalidError, LedgerError
from rotina.service import runs
from tests.support.postgres import PASSWORD
from tests.support.waiting import eventually
from tests.support.world import World


@pytest.fixture
def connect(tmp_path, ledger):
    with contextlib.ExitStack() as stack:
        yield lambda ledger=ledger: stack.enter_context(
            contextlib.closing(schema.open_ledger(Home.at(tmp_path), ledger))
        )


def latest(db):
    return db.value("SELECT latest FROM clock")


def test_values_come_back_as_from_sqlite(connect):
    db = connect()
    row = db.row("SELECT ? AS text, SUM(latest + ?) AS sum, '?%' AS plain, ? AS data FROM clock", "a\0é", 2**40, b"\0")
    assert tuple(row) == ("a\ufffdé", 2**40, "?%", b"\0")
    assert (row["plain"], row[3:], type(row["sum"])) == ("?%", (b"\0",), int)


def test_a_transaction_that_failed_in_part_is_never_taken_for_done(connect, relay, ledger):
    db = connect(relay.through(ledger))

    def write_through(mishap):
        with db.write():
            db.execute("UPDATE clock SET latest = 1")
            with contextlib.suppress(LedgerError):
                mishap()
            with contextlib.suppress(LedgerError):
                db.rows("SELECT 1")
                db.execute("UPDATE clock SET latest = 2")

    relay.drop_after = b"lose this"
    for mishap in ("SELECT 1 / 0", "SELECT 'lose this'"):
        with pytest.raises(LedgerError):
            write_through(lambda mishap=mishap: db.rows(mishap))
        assert latest(db) == 0


def test_the_clock_outlasts_an_outage_and_a_restart_goes_unnoticed(connect, postgres):
    reader, writer, waiter = connect(), connect(), connect()
    before = waiter.now()
    with postgres.down():
        with pytest.raises(LedgerError, match="Check the server"):
            latest(waiter)
        during = waiter.now()
    with writer.write():
        writer.execute("UPDATE clock SET latest = ?", writer.now())
    assert before <= during <= latest(reader) <= reader.value("SELECT extract(epoch FROM clock_timestamp()) * 1000")


def test_a_held_lock_stops_no_reader_and_a_writer_only_for_a_while(connect):
    holder, other = connect(), connect()
    other.execute("SET lock_timeout = 30")
    with holder.write():
        holder.execute("UPDATE clock SET latest = 1")
        with pytest.raises(LedgerError, match="Another program is holding it"), other.write():
            pass
        assert latest(other) == 0


def test_a_holder_that_is_cut_off_in_the_middle_of_a_message_loses_the_lock(connect, monkeypatch):
    monkeypatch.setattr(link, "_SESSION", f"{link._SESSION}; SET lock_timeout = 100")
    holder, other = connect(), connect()

    def write():
        with contextlib.suppress(LedgerError), other.write():
            return True

    with contextlib.suppress(LedgerError), holder.write():
        holder.rows("UPDATE clock SET latest = 1")
        with holder.link() as held:
            held.pgconn.enter_pipeline_mode()
            held.pgconn.send_query_params(b"SELECT 1", None)
            held.pgconn.send_flush_request()  # and never the batch's end
            held.pgconn.flush()
        eventually(write)
    assert latest(other) == 0


def test_a_silent_server_is_given_up_on(connect, relay, ledger, monkeypatch):
    db = connect(relay.through(ledger))
    relay.is_cut = True
    with monkeypatch.context() as hurried:
        hurried.setattr(link.Link, "patience", 0.2)
        with pytest.raises(LedgerError, match="no answer"):
            latest(db)
    relay.is_cut = False
    assert latest(db) == 0


def test_a_run_whose_commit_went_unanswered_is_started_once(tmp_path, relay, ledger):
    world = World(tmp_path, **relay.through(ledger))
    world.add("t")
    run = runs.start(world.context, "t")
    relay.drop_after = b"COMMIT"
    with pytest.raises(LedgerError):
        world.tick()
    assert ([job.run.id for job in world.tick().start], world.tick().start) == ([run.id], [])
    world.db.close()


def test_writers_take_turns(connect):
    def count_up(db):
        for _ in range(50):
            with db.write():
                db.execute("UPDATE clock SET latest = ?", latest(db) + 1)

    shared = connect()
    threads = [threading.Thread(target=count_up, args=[db]) for db in (shared, shared, connect(), connect())]
    for thread in threads:
        thread.start()
    eventually(lambda: not any(thread.is_alive() for thread in threads))
    assert latest(shared) == 200


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://rotina:wrong-{password}@127.0.0.1:{port}/postgres",
        "postgresql://rotina:{password}@127.0.0.1:{port}/missing",
        "postgresql://rotina:a@{password}@127.0.0.1:{port}/postgres",
        "postgresql://rotina:12/{password}@127.0.0.1:{port}/postgres",
        "postgresql://rotina:%z{password}@127.0.0.1:{port}/postgres",
        "postgresql://rotina:{password}@[127.0.0.1:{port}/postgres",
        "postgresql://127.0.0.1:{port}/postgres?user=rotina&password={password}&connect_timeout=soon",
        "mysql://rotina:{password}@127.0.0.1:{port}/postgres",
    ],
)
def test_no_error_shows_the_password(connect, postgres, url):
    with pytest.raises((InvalidError, LedgerError)) as refusal:
        connect({"ROTINA_DATABASE_URL": url.format(password=PASSWORD, port=postgres.port)})
    assert PASSWORD not in str(refusal.getrepr(style="line")) + str(refusal.value)
    assert "ROTINA_DATABASE_URL" in str(refusal.value)


def test_a_database_that_cannot_hold_all_text_is_refused(connect, postgres):
    with pytest.raises(LedgerError, match="createdb --encoding UTF8"):
        connect(postgres.new_database("ENCODING LATIN1"))
