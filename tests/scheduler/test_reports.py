"""What reaches the inbox, and what failures, limits and budgets do to later runs."""

import pytest

from rotina.ledger import approvals, claims
from rotina.ledger import inbox as stored_inbox
from rotina.ledger import runs as stored_runs
from rotina.model.errors import RefusedError
from rotina.model.instants import HOUR
from rotina.model.permissions import Request
from rotina.model.transcript import Usage
from rotina.service import inbox, runs, tasks, upkeep


def finding(text):
    return {"verdict": "finding", "summary": text}


FAILED = {"state": "failed", "reason": "exit", "summary": "It broke."}
LOGGED_OUT = {"state": "failed", "reason": "login", "summary": "Log in again."}


def told(world):
    return [(item.kind, item.text, item.count) for item in world.inbox()]


def sent(world):
    return world.db.value("SELECT COUNT(*) FROM outbox")


def test_a_repeat_raises_the_count_and_notifies_once_a_day(world):
    world.add("t")
    for _ in range(3):
        world.run("t", **finding("Disk is full."))
    assert (told(world), sent(world)) == ([("finding", "Disk is full.", 3)], 1)
    world.sleep("1d")
    world.run("t", **finding("Disk is full."))
    assert (told(world), sent(world)) == ([("finding", "Disk is full.", 4)], 2)


def test_a_finding_after_an_archived_one_is_a_new_item(world):
    world.add("t")
    world.run("t", **finding("Same."))
    first = inbox.archive(world.context, [world.inbox()[0].id])[0]
    world.run("t", **finding("Same."))
    assert [(item.id != first.id, item.count) for item in world.inbox()] == [(True, 1)]
    assert len(world.inbox(archived_too=True)) == 2


def test_a_good_run_after_a_failure_says_that_it_recovered(world):
    world.add("t")
    for outcome in (FAILED, {}, {}):
        world.run("t", **outcome)
    assert [(item.kind, item.reason, item.count) for item in world.inbox()] == [
        ("failure", "exit", 1),
        ("notice", "recovered", 1),
    ]


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (None, {"A": 2, "B": 1}),
        ("changes", {"A": 1, "B": 1, "Nothing to report.": 1}),
        ("always", {"A": 2, "B": 1, "Nothing to report.": 3}),
        ("problems", {}),
    ],
)
def test_report_chooses_what_is_told(world, report, expected):
    world.add("t", report=report)
    for outcome in ({}, finding("A"), finding("A"), finding("B"), {}, {}, FAILED):
        world.run("t", **outcome)
    assert {item.text: item.count for item in world.inbox()} == {**expected, "It broke.": 1}


def test_a_problem_is_told_whatever_the_verdict_and_the_report(world):
    world.add("t", report="problems")
    world.run("t", problems=["Denied: rm -rf build"])
    assert told(world) == [("finding", "Denied: rm -rf build", 1)]
    assert [run.summary for run in world.history(problems=True)] == ["Denied: rm -rf build"]


def test_a_prompt_pauses_itself_after_five_failures_for_one_reason(world):
    world.add("t", prompt="Look.", when="daily at 9")
    world.add("command", when="daily at 9")
    for reason in ["agent"] * 4 + ["timeout"] * 4:
        world.run("t", state="failed", reason=reason)
        world.run("command", **FAILED)
    assert world.task("t").state == "active"
    world.run("t", state="failed", reason="timeout")
    assert (world.task("t").state, world.task("t").needs_attention) == ("paused", True)
    assert "failed 5 times running" in world.inbox()[-1].text
    assert world.task("command").state == "active"
    tasks.resume(world.context, ["t"])
    world.run("t", state="failed", reason="timeout")
    assert (world.task("t").state, world.task("t").needs_attention) == ("active", False)


def test_an_expired_login_is_one_item_and_the_tasks_go_on_once_it_works(world):
    world.add("a", prompt="Look.", when="hourly", no_project=True)
    world.sleep("1h")
    world.add("b", prompt="Look.", when="hourly at :10", no_project=True)
    world.add("other", prompt="Look.", agent="codex", when="hourly at :10", no_project=True)
    for _ in range(6):
        world.finish("a", **LOGGED_OUT)
        world.sleep("10m")
        assert world.at_work == ["other"]
        world.finish()
        world.sleep("50m")
    assert [(item.kind, item.reason, item.count) for item in world.inbox()] == [("failure", "login", 6)]
    assert world.receipts("b") == [("skipped", "held", 1)] * 6
    world.finish("a", agent_answered=True)
    world.sleep("10m")
    assert world.at_work == ["b", "other"]
    assert [item.reason for item in world.inbox()] == ["recovered"]


def test_a_usage_limit_holds_until_it_resets_and_then_one_run_tries_first(world):
    for name in "ab":
        world.add(name, prompt="Look.", when="hourly", no_project=True)
    world.run("a", state="failed", reason="usage-limit", resets_at=world.now + 2 * HOUR)
    world.sleep("1h")
    assert world.at_work == []
    world.sleep("1h")
    assert world.at_work == ["a"]
    world.finish(agent_answered=True)
    assert world.at_work == ["b"]


@pytest.mark.parametrize("is_global", [False, True])
def test_a_spent_day_skips_until_tomorrow(world, is_global):
    world.configure(day_budget="1 USD" if is_global else [])
    world.add("t", prompt="Look.", when="every 1h", day_budget=None if is_global else "1 USD")
    world.sleep("1h")
    world.finish(usage=Usage(10, 5, 1.25))
    world.sleep("1h")
    world.sleep("1h")
    assert world.receipts()[1:] == [("skipped", "budget", 1)] * 2
    assert [(item.reason, item.count) for item in world.inbox()] == [("budget", 2)]
    [spent] = upkeep.usage(world.context)
    assert (spent.task, spent.runs, spent.input_tokens, spent.cost_usd) == ("t", 1, 10, 1.25)
    world.sleep("1d")
    assert world.at_work == ["t"]


def test_a_budget_in_money_is_refused_for_an_agent_that_reports_none(world):
    with pytest.raises(RefusedError, match="codex reports no cost"):
        world.add("t", prompt="Look.", agent="codex", run_budget="2 USD")


def test_an_approval_unanswered_for_three_days_jams_nothing(world):
    world.configure(max_runs=1)
    world.add("asks", prompt="Look.", when="every 15m", forever=True, approval_timeout="3d")
    world.add("elsewhere", when="every 15m", project=world.folder("other"))
    world.sleep("15m")
    [job] = world.running.values()
    db, run_id, request = world.db, job.run.id, Request(kind="command", tool="Bash", subject="make deploy")
    with db.write():
        item_id = stored_inbox.post(db, "approval", "make deploy", world.now, task_id=job.task.id, run_id=run_id)
        approvals.open_request(db, item_id, job.task.id, run_id, request, "f", world.now, world.now + 72 * HOUR)
        stored_runs.wait(db, run_id)
        claims.release(db, run_id, claims.SLOT)
    assert (sent(world), world.task("asks").needs_attention) == (1, True)
    resumed = world.tick().resume
    for _ in range(288):
        assert not resumed
        world.finish("elsewhere")
        resumed = world.sleep("15m").resume
    assert resumed == [run_id]
    assert inbox.get(world.context, item_id).decision == "expired"
    with pytest.raises(RefusedError, match="denied at its deadline"):
        inbox.approve(world.context, item_id)
    world.finish("asks")
    assert world.at_work == ["elsewhere"]
    assert world.receipts("asks")[1:] == [("skipped", "overlap", 1)] * 288


def test_stopping_a_queued_run_needs_no_scheduler(world):
    world.add("t")
    runs.start(world.context, "t")
    assert runs.stop(world.context, "t").state == "stopped"
    assert (world.tick().start, world.inbox()) == ([], [])


def test_prune_keeps_what_an_open_item_needs_and_the_spending(world):
    world.add("t", prompt="Look.")
    world.run("t", usage=Usage(7, 0))
    world.run("t", **finding("Archived."))
    with world.db.write():
        stored_inbox.post(world.db, "notice", "Of no run.", world.now)
    inbox.archive_all(world.context)
    world.run("t", **finding("Open."))
    world.sleep("10d")
    world.run("t")
    assert upkeep.prune(world.context, "7d") == 2
    assert [run.id for run in world.history()] == [3, 4]
    assert [item.text for item in world.inbox(archived_too=True)] == ["Open."]
    assert upkeep.usage(world.context)[0].input_tokens == 7
