"""What becomes of each occurrence: on time, late, overlapping, limited, paused or under a wrong clock."""

import pytest

from rotina.model.errors import InvalidError, NotFoundError, RefusedError
from rotina.model.instants import DAY, HOUR, MINUTE, SECOND
from rotina.service import runs, tasks
from tests.support.world import at, times

RAN = ("succeeded", None, 1)


def test_an_occurrence_starts_at_its_time_and_not_before(world):
    world.add("t", when="daily at 9")
    world.now = at("2027-01-04 08:59:59.999")
    assert not world.tick().start
    assert world.scheduler.wake_at == at("2027-01-04 09:00")
    world.now += 1
    assert [job.run.due_at for job in world.tick().start] == [at("2027-01-04 09:00")]
    assert times([world.task("t").next_run]) == ["01-05 09:00"]


def test_words_preview_and_start_agree_in_another_zone(world):
    world.now = at("2027-01-07 00:00")
    task = world.add("t", when="FREQ=WEEKLY;BYDAY=FR;BYHOUR=16;BYMINUTE=0", tz="Europe/Paris")
    assert "16:00" in task.schedule
    assert task.upcoming[0].isoformat() == "2027-01-08T16:00:00+01:00"
    world.now = at("2027-01-08 15:00")
    assert world.tick().start[0].run.due_at == world.now


@pytest.mark.parametrize(("late", "state"), [("1m", "running"), ("61s", "missed")])
def test_grace_is_inclusive(world, late, state):
    world.add("t", when="daily at 9")
    world.sleep("1h" + late)
    assert world.history()[0].state == state


def test_of_several_owed_only_the_latest_runs_and_the_rest_are_one_row(world):
    world.add("t", when="every 10m")
    world.sleep("1h30s")
    missed, running = world.history()
    assert (missed.state, missed.occurrences, running.state) == ("missed", 5, "running")
    assert times([missed.due_at, missed.last_due_at, running.due_at]) == ["01-04 08:10", "01-04 08:50", "01-04 09:00"]
    assert [(item.kind, item.run) for item in world.inbox()] == [("missed", missed.id)]


def test_a_missed_one_off_completes_its_task(world):
    world.add("t", when="in 10 minutes")
    world.sleep("1h")
    assert world.receipts() == [("missed", "late", 1)]
    assert world.task("t").state == "completed"


def test_five_catch_up_tasks_asleep_three_days_run_once_each_within_the_limit(world):
    world.configure(max_runs=2)
    for name in "abcde":
        world.add(name, when="daily at 9", catch_up=True, no_project=True)
    world.sleep("3d")
    for expected in (["a", "b"], ["c", "d"], ["e"]):
        assert world.at_work == expected
        world.finish()
    for name in "abcde":
        assert world.receipts(name) == [("missed", "late", 2), RAN]


@pytest.mark.parametrize(("catch_up", "ending"), [(True, RAN), (False, ("missed", "late", 1))])
def test_a_run_left_queued_over_a_sleep_is_late_like_any_other(world, catch_up, ending):
    world.add("long")
    world.add("t", when="daily at 9", catch_up=catch_up)
    runs.start(world.context, "long")
    world.sleep("1h")
    assert [(run.state, run.started_at) for run in world.history("t")] == [("queued", None)]
    world.now += 4 * HOUR
    world.finish("long")
    if catch_up:
        world.finish("t")
    assert world.receipts("t") == [ending]


def test_a_run_that_waits_its_turn_is_not_late(world):
    world.add("long")
    world.add("t", when="in 1 minute")
    runs.start(world.context, "long")
    world.live("5m")
    world.restart()
    world.finish("long")
    assert world.at_work == ["t"]


def test_an_occurrence_that_finds_a_started_run_is_skipped(world):
    world.add("t", when="every 1m")
    world.live("2m")
    world.finish()
    assert world.receipts() == [RAN, ("skipped", "overlap", 1)]
    assert [run.reason for run in world.history(problems=True)] == ["overlap"]


def test_a_project_takes_turns_and_a_queued_run_gives_way_only_to_its_successor(world):
    world.add("long")
    world.add("free", when="in 1 minute", parallel=True)
    assert world.add("t", when="every 2m").takes_turns_with == ["long"]
    runs.start(world.context, "long")
    world.live("3m")
    assert world.at_work == ["free", "long"]
    assert world.receipts("t") == [("queued", None, 1)]
    world.live("1m")
    world.finish("long")
    assert world.receipts("t") == [("skipped", "busy", 1), ("running", None, 1)]


def test_what_gives_way_while_the_scheduler_stops_or_is_gone_is_missed_and_not_busy(world):
    world.add("t", when="every 20s")
    world.scheduler.is_draining = True
    world.live("1m")
    assert world.receipts() == [("missed", "late", 2), ("queued", None, 1)]
    world.restart()
    world.sleep("20s")
    assert world.receipts() == [("missed", "late", 3), ("running", None, 1)]
    assert [(item.kind, item.count) for item in world.inbox()] == [("missed", 3)]


def test_what_an_edit_queued_with_no_scheduler_is_missed_and_not_busy(world):
    world.add("t", when="every 20s")
    world.now += 20 * SECOND
    world.edit("t", timeout="5m")
    world.sleep("20s")
    assert world.receipts() == [("missed", "late", 1), ("running", None, 1)]


def test_a_project_is_the_same_through_a_link(world):
    (world.root / "link").symlink_to(world.project)
    world.add("a", when="in 1 minute")
    world.add("b", when="in 1 minute", project=str(world.root / "link"))
    world.sleep("1m")
    assert world.at_work == ["a"]


def test_agents_have_fewer_slots_and_do_not_hold_commands_up(world):
    world.configure(max_runs=3, max_agent_runs=1)
    for name in ("agent1", "agent2"):
        world.add(name, prompt="Look.", no_project=True)
    for name in ("one", "two", "three"):
        world.add(name, no_project=True)
    for name in ("agent1", "agent2", "one", "two", "three"):
        runs.start(world.context, name)
    world.tick()
    assert world.at_work == ["agent1", "one", "two"]
    world.finish("agent1")
    assert world.at_work == ["agent2", "one", "two"]


def test_the_limit_counts_every_occurrence_but_no_run_by_hand(world):
    world.add("t", when="every 10m", limit=4)
    world.run("t")
    world.sleep("25m")
    world.sleep("5m")
    world.finish(state="failed", reason="exit")
    world.sleep("10m")
    assert (world.task("t").used, world.task("t").state, world.task("t").next_run) == (4, "active", None)
    world.finish()
    assert world.task("t").state == "completed"
    world.run("t")
    assert world.task("t").used == 4


def test_raising_the_limit_revives_a_task_on_its_old_anchor(world):
    world.add("t", when="every 10m", limit=1)
    world.sleep("35m")
    with pytest.raises(RefusedError, match="has completed"):
        tasks.resume(world.context, ["t"])
    task = world.edit("t", limit=2)
    assert (task.state, times(task.upcoming)) == ("active", ["01-04 08:40"])


def test_until_is_inclusive(world):
    world.add("t", when="daily at 9", until="2027-01-05 09:00")
    for pause in ("1h", "1d1s"):
        world.sleep(pause)
        world.finish()
    assert world.receipts() == [RAN, RAN]
    assert world.task("t").state == "completed"


def test_until_skips_a_queued_run(world):
    world.add("long")
    world.add("t", when="every 2m", until="in 3 minutes")
    runs.start(world.context, "long")
    world.live("5m")
    assert world.receipts("t") == [("skipped", "until", 1)]
    assert world.task("t").state == "completed"


def test_paused_time_leaves_no_rows_but_misses_before_the_pause_do(world):
    world.add("t", when="every 10m", limit=10)
    world.now += 25 * MINUTE
    tasks.pause(world.context, ["t"])
    world.sleep("1d")
    resumed = tasks.resume(world.context, None)[0]
    assert world.receipts() == [("missed", "late", 2)]
    assert (resumed.used, times([resumed.next_run])) == (2, ["01-05 08:30"])


def test_a_one_off_that_fell_due_while_paused_is_missed_on_resume(world):
    world.add("t", when="in 10 minutes", catch_up=True)
    tasks.pause(world.context, ["t"])
    world.sleep("1h")
    assert tasks.resume(world.context, ["t"])[0].state == "completed"
    assert world.receipts() == [("missed", "late", 1)]
    assert [item.kind for item in world.inbox()] == ["missed"]


@pytest.mark.parametrize(("act", "reason"), [(tasks.pause, "paused"), (tasks.delete, "deleted")])
def test_pause_and_delete_skip_a_queued_run_and_leave_a_started_one(world, act, reason):
    world.add("a", when="every 1m")
    world.add("b", when="every 1m")
    world.sleep("1m")
    act(world.context, ["a", "b"])
    world.live("3m")
    assert (world.receipts("a"), world.receipts("b")) == ([("running", None, 1)], [("skipped", reason, 1)])


def test_a_name_used_again_inherits_nothing(world):
    world.add("t", when="every 1m")
    world.sleep("1m")
    world.finish(state="failed", reason="exit")
    tasks.delete(world.context, ["t"])
    with pytest.raises(NotFoundError, match="was deleted"):
        world.task("t")
    task = world.add("t", when="every 1m")
    assert (task.used, task.last_state, world.history("t")) == (0, None, [])


def test_an_edit_keeps_the_anchor_and_queued_work_unless_the_schedule_changes(world):
    world.add("long")
    world.add("t", when="every 10m")
    runs.start(world.context, "long")
    world.sleep("10m30s")
    assert times(world.edit("t", command="echo new", when="every 10 minutes").upcoming[:1]) == ["01-04 08:20"]
    world.finish("long")
    assert world.started[-1].task.definition.options.command == "echo new"
    assert times(world.edit("t", when="every 1h").upcoming[:1]) == ["01-04 09:10"]


def test_a_run_by_hand_is_refused_while_one_is_active_and_moves_nothing(world):
    before = world.add("t", when="daily at 9").next_run
    run = runs.start(world.context, "t")
    with pytest.raises(RefusedError, match=f"already has run {run.id}"):
        runs.start(world.context, "t")
    assert (run.due_at, world.task("t").next_run) == (None, before)


def test_a_clock_a_year_ahead_and_then_put_right(world):
    world.now = at("2027-01-04 10:00")
    world.add("t", when="daily at 9", limit=30)
    world.sleep("365d")
    assert world.task("t").state == "completed"
    world.now = at("2027-01-04 10:05")
    world.tick()
    task = world.task("t")
    assert (task.state, task.used, times([task.next_run])) == ("active", 0, ["01-05 09:00"])
    assert world.history() == []
    assert [(item.kind, item.reason) for item in world.inbox()] == [("notice", "clock")]


def test_a_task_added_under_a_wrong_clock_with_no_scheduler_is_put_right_too(world):
    world.now += 365 * DAY
    world.add("t", when="every 10m")
    world.now -= 365 * DAY
    world.tick()
    assert world.task("t").next_run.isoformat() == "2027-01-04T08:10:00+00:00"


@pytest.mark.parametrize("back", [2 * MINUTE, 5 * HOUR])
def test_a_started_instant_never_starts_again(world, back):
    world.now = at("2027-01-04 03:00")
    world.add("t", when="daily at 9")
    world.sleep("6h")
    world.finish()
    world.now -= back
    world.tick()
    world.now = at("2027-01-04 09:00")
    world.tick()
    assert world.receipts() == [RAN]
    assert times([world.task("t").next_run]) == ["01-05 09:00"]


def test_tz_local_follows_the_computer_and_the_default_does_not(world, monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Lisbon")
    world.add("travels", when="daily at 12", tz="local")
    world.add("stays", when="daily at 12", tz=None)
    monkeypatch.setenv("TZ", "America/Sao_Paulo")
    world.tick()
    assert world.task("travels").next_run.isoformat() == "2027-01-04T12:00:00-03:00"
    assert world.task("stays").next_run.isoformat() == "2027-01-04T12:00:00+00:00"


@pytest.mark.parametrize(
    "damage",
    ["definitions SET body = '{\"format\": 1' WHERE task_id = 2", "tasks SET zone = 'Lost/City' WHERE id = 2"],
)
def test_a_damaged_task_is_set_aside_and_the_others_run(world, damage):
    for name in "abc":
        world.add(name, when="daily at 9", no_project=True)
    with world.db.write():
        world.db.execute(f"UPDATE {damage}")
    world.sleep("1h")
    assert world.at_work == ["a", "c"]
    assert [(item.kind, item.task) for item in world.inbox()] == [("notice", "b")]
    assert world.task("b").needs_attention
    tasks.delete(world.context, ["b"])


@pytest.mark.parametrize("options", [{"when": "every 10m"}, {"when": "daily at 9", "thread": "new"}])
def test_what_would_spend_without_end_must_say_so(world, options):
    with pytest.raises(InvalidError, match="--limit N, --until WHEN or --forever"):
        world.add("t", prompt="Look.", **options)
    assert world.add("t", prompt="Look.", forever=True, **options).state == "active"


def test_a_commit_whose_answer_was_lost_still_starts_its_run_once(world):
    world.add("t", when="in 1 minute")
    world.now += MINUTE
    execute = world.db.execute

    def lose_the_answer(sql, *values):
        execute(sql, *values)
        if sql == "COMMIT":
            raise ConnectionResetError

    world.db.execute = lose_the_answer
    with pytest.raises(ConnectionResetError):
        world.tick()
    world.db.execute = execute
    world.tick()
    world.tick()
    assert [job.task.name for job in world.started] == ["t"]


def test_work_that_came_with_no_ring_is_found_by_an_idle_look_and_started(world):
    world.tick()
    world.add("t", when="in 1 second")
    world.now += 10 * SECOND
    started = world.scheduler.tick(world.now, rung=False).start
    if not started:
        assert world.scheduler.wake_at == world.now
        started = world.scheduler.tick(world.now, rung=False).start
    assert [job.task.name for job in started] == ["t"]
