import os
import signal
import sqlite3
from pathlib import Path

import pytest
from msgspec.structs import replace

from rotina.ledger import sqlite, tasks
from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, HOUR, MINUTE, iso
from rotina.service import inbox, runs, scheduler
from rotina.service import tasks as task_service
from rotina.service.watchdog import watch
from tests.support.exchanges import Desk
from tests.support.waiting import eventually
from tests.support.world import at


def look(world, **options):
    return [(alarm.kind, alarm.occurrences, alarm.new) for alarm in watch(world.context, **options).alarms]


def notify(home, *hooks):
    Path(home, "config.toml").write_text(f"notify = {[hook.url for hook in hooks]}")


@pytest.fixture
def listening(world):
    """The world's scheduler has no process, so this stands at its bell."""
    os.mkfifo(world.context.home.bell)
    bell = os.open(world.context.home.bell, os.O_RDWR)
    yield
    os.close(bell)


def test_weekdays_in_sao_paulo_seen_from_utc(world, hook):
    notify(world.context.home.config, hook)
    world.now = at("2027-01-08 00:00")  # a Friday
    world.add("t", when="0 9 * * 1-5", tz="America/Sao_Paulo")
    for time in ("10:00", "12:59"):
        world.now = at(f"2027-01-08 {time}")
        assert look(world) == []
    world.now = at("2027-01-08 13:00")
    assert look(world) == [("unstarted", 1, True)]
    assert "Fri 2027-01-08 09:00 -03 never started. No scheduler is running." in hook.messages[0]["message"]

    inbox.archive(world.context, ["i1"])
    world.now = at("2027-01-09 13:00")
    assert look(world) == [("unstarted", 1, False)]
    world.tick()
    for day in ("09", "10"):
        world.now = at(f"2027-01-{day} 13:00")
        assert look(world) == []
    assert [each["message"].split()[0] for each in hook.messages] == ["The", "Missed"]


def test_a_frequent_task_is_told_of_in_stretches_and_none_is_left_out(world):
    world.add("t", when="every 10m", limit=9)
    told = []
    for _ in range(20):
        world.now += 10 * MINUTE
        told += [count for _, count, is_new in look(world) if is_new]
    assert told == [1, 7, 9]
    [item] = world.inbox()
    assert (item.kind, item.task) == ("missed", "t")
    assert "09:30 UTC never started, nor did 8 before it" in item.text


def test_results_live_runs_and_tasks_that_owe_nothing_raise_no_alarm(world, listening):
    world.add("paused", when="every 10m")
    task_service.pause(world.context, ["paused"])
    world.add("by-hand")
    for name in ("failed", "long"):
        world.add(name, when="in 1 minute", no_project=True)
    world.live("1m")
    world.finish("failed", state="failed", reason="exit")
    world.now += 3 * HOUR
    world.tick()
    assert look(world) == []


def test_a_run_queued_for_ever_and_one_whose_scheduler_went_silent(world, listening):
    for name in ("hog", "waiter"):
        world.add(name)
        runs.start(world.context, name)
    world.tick()
    world.sleep("1h")
    [alarm] = watch(world.context).alarms
    assert (alarm.kind, alarm.task, alarm.run, alarm.new) == ("queued", "waiter", 2, True)
    assert "Other runs hold its project" in alarm.text

    world.now += HOUR
    assert sorted(look(world)) == [("abandoned", 1, True), ("queued", 1, False)]


def test_a_listener_with_no_scheduler_and_a_damaged_task_are_reported(world):
    world.add("listener", on="event:deploy")
    world.add("damaged", when="in 5 minutes")
    with world.db.write():
        world.db.execute("UPDATE definitions SET body = '{' WHERE task_id = 2")
    assert look(world) == []
    world.now += 2 * HOUR
    assert look(world) == [("unstarted", 1, True), ("unheard", 1, True)]
    world.now += DAY
    assert look(world) == [("unstarted", 1, False), ("unheard", 1, False)]


def test_a_look_under_a_wrong_clock_does_not_silence_later_ones(world):
    world.add("t", when="daily at 9")
    world.now += 365 * DAY
    assert look(world) == [("unstarted", 365, True)]
    world.now += 2 * HOUR - 365 * DAY
    assert look(world) == [("unstarted", 1, True)]


def test_with_the_scheduler_dead_and_then_stuck(rotina, hook):
    notify(rotina.home, hook)
    past = replace(rotina.context, now=lambda: rotina.context.now() - 2 * HOUR)
    task_service.add(past, "dead", {"when": "in 1 minute", "command": "true"})
    [alarm] = rotina.json("watchdog", expect=1)
    assert (alarm["task"], alarm["new"]) == ("dead", True)
    assert "No scheduler is running" in rotina("watchdog", expect=1).stdout
    assert len(hook.received) == 1
    for command in ("list", "status", "inbox"):
        assert "nothing is running" in rotina(command, expect=None).stderr

    process = rotina.serve()
    eventually(lambda: len(hook.received) == 2)  # the scheduler's own record of the miss
    assert rotina("watchdog").stdout == "Nothing is overdue.\n"
    with rotina.context.db.write():  # so that it is not frozen with the ledger locked
        process.send_signal(signal.SIGSTOP)
        task_service.add(past, "stuck", {"when": "in 1 minute", "command": "true"})
    assert "stuck: The run due" in rotina("watchdog", expect=1).stdout
    assert [alarm.new for alarm in watch(rotina.context).alarms] == [False]
    assert len(hook.received) == 3
    assert "The scheduler is stuck" in hook.messages[2]["message"]
    assert scheduler.status(rotina.context).scheduler == "stalled"
    for command in ("list", "inbox"):
        assert "nothing is running" in rotina(command).stderr


def test_a_locked_ledger_is_gone_round_and_still_nobody_hears_twice(rotina, new_hook, monkeypatch):
    monkeypatch.setattr(sqlite, "_PATIENCE_SECONDS", 0.05)
    good, down = new_hook(), new_hook()
    down.reply = (500, "no")
    notify(rotina.home, good, down)
    rotina.add("t", when="in 1 minute", command="true")
    later = replace(rotina.context, now=lambda: rotina.context.now() + 2 * HOUR)
    holder = sqlite3.connect(rotina.home / "ledger.db", isolation_level=None)
    holder.execute("BEGIN IMMEDIATE")
    for is_new in (True, False):
        found = watch(later)
        assert [(alarm.task, alarm.new) for alarm in found.alarms] == [("t", is_new)]
        assert "locked" in found.notes[0]
        assert "could not be told" in found.notes[1]
    assert [alarm.kind for alarm in watch(later, deadline="1d").alarms] == ["ledger"]
    holder.close()

    down.reply, down.received = (200, "OK"), []
    watch(later)
    assert [message["message"][:6] for message in good.messages] == ["t: The", "Nothin"]
    assert len(down.received) == len(rotina.inbox()) == 1


def test_a_ledger_that_cannot_be_opened_is_the_alarm(rotina, hook):
    notify(rotina.home, hook)
    (rotina.home / "ledger.db").write_bytes(b"not a ledger" * 100)
    for is_new in (True, False):
        assert [(each["kind"], each["new"]) for each in rotina.json("watchdog", expect=1)] == [("ledger", is_new)]
    [message] = hook.messages
    assert "rotina backup" in message["message"]


def test_a_broken_config_does_not_stop_the_look_or_lose_its_news(world, hook):
    Path(world.context.home.config_file).write_text("notify = [")
    world.add("t", when="in 1 minute")
    world.now += 2 * HOUR
    assert "config.toml" in watch(world.context).notes[0]
    notify(world.context.home.config, hook)
    assert look(world) == [("unstarted", 1, False)]
    assert len(hook.received) == 1


def test_a_look_does_no_more_work_with_a_long_history(rotina):
    rotina.add("t", when="in 1 minute", command="true")
    later, db = replace(rotina.context, now=lambda: rotina.context.now() + 2 * HOUR), rotina.context.db
    watch(later)

    def steps():
        taken = []
        db._connection.set_progress_handler(lambda: taken.append(1), 1)
        assert watch(later).alarms
        db._connection.set_progress_handler(None, 1)
        return len(taken)

    before, task = steps(), tasks.named(db, "t")
    with db.write():
        db.execute_many(
            """INSERT INTO runs (task_id, definition_id, trigger, state, queued_at, finished_at)
               VALUES (?, ?, 'schedule', 'succeeded', 0, 0)""",
            [(task.id, task.definition_id)] * 2000,
        )
        db.execute_many(
            "INSERT INTO outbox (target, state, created_at, next_try) VALUES ('x', 'sent', 0, 0)", [()] * 2000
        )
    assert steps() < before + 100


def test_an_origin_sees_which_scheduled_receipts_are_missing(world):
    desk = Desk.in_folder(world.root / "exchange")
    watched = {
        "exchanges": [desk.store.root],
        "consumer": "análise",
        "when": "weekdays at 9",
        "tz": "America/Sao_Paulo",
    }
    assert look(world, **watched) == [("receipt", 1, True)]
    world.now = at("2027-01-07 12:00")
    desk.consume(due_at=world.now, clock=world.context.now)
    world.now = at("2027-01-08 12:59")
    assert look(world, **watched) == []

    desk.consume(clock=world.context.now)
    desk.consume(name="Outro", due_at=at("2027-01-08 12:00"), clock=world.context.now)
    world.now = at("2027-01-08 13:00")
    [alarm] = watch(world.context, **watched).alarms
    assert "for the poll due Fri 2027-01-08 09:00 -03. Its last poll was by hand" in alarm.text
    world.now = at("2027-01-10 13:00")
    assert look(world, **watched) == [("receipt", 1, False)]
    world.now = at("2027-01-11 13:00")
    assert look(world, **watched) == [("receipt", 2, True)]


def test_an_interval_is_counted_from_the_consumers_own_receipts(world):
    desk = Desk.in_folder(world.root / "exchange")
    world.now += 7 * MINUTE
    desk.consume(due_at=world.now, clock=world.context.now)
    watched = {"exchanges": [desk.store.root], "when": "every 2h", "deadline": "10m"}
    world.now += 129 * MINUTE
    assert look(world, **watched) == []
    world.now += MINUTE
    assert look(world, **watched) == [("receipt", 1, True)]


def test_an_origin_sees_a_request_that_nobody_took_up_and_an_exchange_that_has_gone(world):
    desk = Desk.in_folder(world.root / "exchange")
    desk.ask("PED-001", instante=iso(world.now))
    desk.ask("PED-002")  # written by hand, with no time in it
    os.utime(world.root / "exchange/Fila/PED-002/r1", (0, world.now / 1000))
    assert look(world, exchanges=[desk.store.root]) == []
    world.now += HOUR
    assert look(world, exchanges=[desk.store.root], consumer="Outro") == []
    assert look(world, exchanges=[desk.store.root]) == [("request", 1, True)] * 2
    assert "PED-001" in world.inbox()[0].text
    desk.consume()
    assert look(world, exchanges=[desk.store.root]) == []

    [alarm] = watch(world.context, exchanges=["nowhere"]).alarms
    assert alarm.kind == "exchange"
    assert "not found" in alarm.text


@pytest.mark.parametrize("options", [{"deadline": "60"}, {"when": "hourly"}, {"exchanges": ["x"], "when": "soonish"}])
def test_bad_options_are_refused(world, options):
    with pytest.raises(InvalidError):
        watch(world.context, **options)
