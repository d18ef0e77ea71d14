"""Machines that sleep, go silent and come back, under a passed-in clock."""

import pytest

from rotina.ledger import spend
from rotina.model.errors import RefusedError
from rotina.model.transcript import Usage
from rotina.service import inbox, runs, team
from tests.support.world import at


def notices(world):
    return [(item.reason, item.count) for item in world.inbox() if item.kind == "notice"]


def test_a_run_with_no_worker_is_reported_once_and_starts_when_one_comes(crew):
    laptop = crew.join("laptop")
    added = laptop.add("t", when="in 5 seconds", runs_on="gpu", no_project=True, catch_up=True)
    assert "rotina worker --label gpu" in added.attention
    crew.live("2m", laptop)
    assert (laptop.receipts(), notices(laptop)) == ([("queued", None, 1)], [("no-worker", 1)])

    gpu = crew.join("gpu", "gpu")
    crew.live("5s", gpu, laptop)
    assert (gpu.at_work, notices(laptop), laptop.task("t").needs_attention) == (["t"], [], False)


@pytest.mark.parametrize(("when", "count"), [("every 10s", 23), ("every 75s", 2)])
def test_what_a_sleeping_laptop_misses_is_one_stretch(crew, when, count):
    laptop, server = crew.join("laptop"), crew.join("server")
    laptop.add("t", when=when)
    crew.live("4m", server)
    assert server.receipts() == [("missed", "late", count), ("queued", None, 1)]
    assert "laptop" in server.task("t").attention
    assert [item.count for item in server.inbox() if item.kind == "missed"] == [count]
    crew.live("5s", laptop)
    assert (laptop.at_work, server.at_work, server.task("t").used) == (["t"], [], count + 1)


def test_a_worker_that_was_away_takes_its_pools_queue_and_does_not_call_it_missed(crew):
    busy, away = crew.join("busy", "pool", max_runs=1), crew.join("away", "pool")
    crew.live("5s", busy, away)
    for name in ("first", "second"):
        busy.add(name, when="in 5 seconds", runs_on="pool", no_project=True)
    crew.live("3m", busy)
    assert (notices(busy), busy.task("second").needs_attention) == ([], False)
    crew.live("5s", away)
    assert (busy.at_work, away.at_work) == (["first"], ["second"])


def test_after_an_outage_of_the_ledger_nobody_is_taken_for_silent_and_late_runs_are_missed(crew):
    one, two = crew.join("one"), crew.join("two", "pool", max_runs=1)
    for name in ("first", "second"):
        one.add(name, when="in 5 seconds", runs_on="pool", no_project=True)
    crew.live("20s", two, one)
    crew.live("5m")
    crew.live("20s", one, two)
    assert (one.inbox(archived_too=True)[0].kind, len(one.inbox(archived_too=True))) == ("missed", 1)
    assert one.receipts() == [("running", None, 1), ("missed", "late", 1)]


def test_a_silent_hosts_run_is_flagged_and_freed_only_by_that_host(crew):
    lost, other = crew.join("lost", "pool"), crew.join("other", "pool")
    lost.add("t", when="in 5 seconds", runs_on="pool", project="/srv/app")
    lost.add("same-project", when="in 10 seconds", runs_on="pool", project="/srv/app/")
    crew.live("10s", lost, other)
    with pytest.raises(RefusedError, match="was heard from"):
        team.release(other.context, 1)
    with pytest.raises(RefusedError, match="has not started"):
        team.release(other.context, 2)
    crew.live("3m", other)
    assert (other.at_work, notices(other), other.history("t")[0].problem) == ([], [("silent-host", 1)], True)
    assert "rotina release 1" in other.task("t").attention
    with pytest.raises(RefusedError, match="on this machine"):
        team.release(lost.context, 1)

    crew.live("5s", lost, other)
    assert (notices(other), other.history("t")[0].problem) == ([], False)
    crew.live("1m", other)
    inbox.archive_all(other.context)
    crew.live("1m", other)
    assert notices(other) == []
    lost.finish("t")
    assert other.receipts() == [("succeeded", None, 1), ("running", None, 1)]


def test_a_release_frees_the_task_and_what_the_host_tells_later_is_kept_once(crew):
    lost, other = crew.join("lost", "pool"), crew.join("other", "pool")
    lost.add("t", runs_on="pool", project="/srv/app")
    runs.start(lost.context, "t")
    crew.live("5s", lost)
    crew.live("1m", other)
    released = team.release(other.context, "r1")
    assert (released.state, released.reason, "@other" in released.summary) == ("interrupted", "released", True)
    assert notices(other) == []
    with pytest.raises(RefusedError, match="already ended"):
        team.release(other.context, 1)
    runs.start(other.context, "t")
    crew.live("5s", other)
    assert other.at_work == ["t"]

    assert lost.tick().stop == [1]
    job = lost.running[1]
    for _ in range(2):  # as after a commit whose answer was lost
        lost.running[1] = job
        assert lost.finish(summary="Deployed.", usage=Usage(5, 2)).stop == []
    first, second = other.history()
    assert (first.summary.count("Deployed."), first.input_tokens, second.state) == (1, 5, "running")
    assert [(item.kind, item.count) for item in other.inbox()] == [("failure", 1), ("finding", 1)]


def test_a_conversation_stays_with_its_machine_through_edits_and_a_release(crew):
    owner, other = crew.join("owner", "pool"), crew.join("other", "pool", "second")
    other.add("beat", prompt="Look.", thread="new", when="every 1m", limit=9, runs_on="pool", no_project=True)
    crew.live("1m", owner)
    owner.finish(thread="c1", agent_answered=True)
    other.edit("beat", runs_on="second")
    crew.live("1m", other, owner)
    assert (owner.at_work, other.at_work) == (["beat"], [])

    crew.live("40s", other)
    team.release(other.context, 2)
    crew.live("20s", other, owner)
    assert [run.host for run in other.history()] == ["owner"] * 3
    owner.running.pop(2)
    owner.finish()
    other.edit("beat", project="/srv/app", no_project=None)
    crew.live("1m", owner, other)
    assert other.at_work == ["beat"]


def test_the_day_of_a_budget_is_the_databases_on_every_machine(crew):
    first = crew.join("first", "pool")
    first.db.execute(f"ALTER DATABASE {first.db.value('SELECT current_database()')} SET timezone = 'Asia/Tokyo'")
    try:
        one, two = crew.join("one", "pool"), crew.join("two", "pool")
    finally:
        first.db.execute(f"ALTER DATABASE {first.db.value('SELECT current_database()')} RESET timezone")
    one.add("t", prompt="Work.", day_budget="100 tokens", runs_on="pool", no_project=True)
    one.now = two.now = at("2027-01-04 14:59")
    one.run("t", usage=Usage(100, 1))
    runs.start(two.context, "t")
    two.tick()
    assert two.receipts()[-1] == ("skipped", "budget", 1)
    two.now = at("2027-01-04 15:00")
    two.run("t", usage=Usage(1, 1))
    assert [each.day for each in spend.since(two.db, "2027")] == ["2027-01-05", "2027-01-04"]


def test_only_those_who_could_run_a_task_wake_for_it_and_the_others_stand_in(crew):
    worker, other = crew.join("worker", "pool"), crew.join("other")
    other.add("t", when="in 3 seconds", runs_on="pool", no_project=True)
    for world in (worker, other):
        world.tick()
    assert [world.scheduler.wake_at - world.now for world in (worker, other)] == [3000, 5000]
