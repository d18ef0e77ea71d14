import json

import pytest
from msgspec.structs import replace

from rotina.model.errors import InvalidError
from rotina.model.limits import MAX_CHAIN_DEPTH
from rotina.scheduler.boot import Boot, MachineStart, this_boot
from rotina.scheduler.events import matches
from rotina.service import events, scheduler, tasks, upkeep
from tests.support.cli import PROGRAM
from tests.support.waiting import eventually
from tests.support.wakeups import ended, held_until, outcomes


def test_an_event_starts_its_task_once_and_the_rest_is_on_record(rotina):
    rotina.add("ship", on="event:built", filter="branch=main", command='cat "$ROTINA_EVENTS"')
    data = {"branch": "main", "title": "$(touch ran) `touch ran`"}
    rotina("emit", "built", "--id", "b1", "--data", json.dumps(data))
    [run] = ended(rotina, "ship", 1)
    assert (run.trigger, run.due_at) == ("event", None)
    assert [(each["id"], each["name"], each["data"]) for each in json.loads(run.summary)] == [
        ("b1", "event:built", data)
    ]

    assert "seen before" in rotina("emit", "built", "--id", "b1", "--data", json.dumps(data)).stdout
    assert "outside its filter" in rotina("emit", "built", "--data", "-", stdin='\ufeff{"branch": "wip"}\r\n').stdout
    tasks.pause(rotina.context, ["ship"])
    events.emit(rotina.context, "built", data)
    tasks.resume(rotina.context, ["ship"])

    record = [(event["replays"], event["deliveries"][0]["outcome"]) for event in rotina.json("events", "ship")]
    assert record == [(0, "paused"), (0, "filtered"), (1, "taken")]
    assert len(rotina.history()) == 1
    assert not (rotina.project / "ran").exists()


def test_1000_events_during_a_run_all_go_to_the_next(rotina, outside):
    command = f'cp "$ROTINA_EVENTS" {outside}/$ROTINA_RUN; {held_until(outside / "go")}'
    rotina.add("slow", on="event:tick", command=command)
    first = rotina.start("slow")
    eventually((outside / str(first.id)).exists)
    context = rotina.context
    with context.db.write():
        for number in range(1000):
            events.emit(context, "tick", number)
    (outside / "go").touch()

    _, second = ended(rotina, "slow", 2)

    assert [event["data"] for event in json.loads((outside / str(second.id)).read_text())] == list(range(1000))


def test_an_event_waits_for_a_scheduler_and_counts_against_the_limit(rotina):
    rotina.add("once", on="event:go", limit=1, command="true")
    events.emit(rotina.context, "go")
    scheduler.start(rotina.context)
    ended(rotina, "once", 1)
    events.emit(rotina.context, "go")
    assert outcomes(rotina) == ["taken", "paused"]


def test_what_is_past_the_limits_is_refused(rotina):
    deep = json.loads("[" * 65 + "]" * 65)
    for name, data in [("", None), ("a\nb", None), ("big", "x" * 1_100_000), ("deep", deep), ("odd", object())]:
        with pytest.raises(InvalidError):
            events.emit(rotina.context, name, data)
    assert events.recent(rotina.context) == []


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["n=1", "ok=true"], True),
        (["n=1", "ok=false"], False),
        (["n=2", "n=1"], True),
        (["pr.base=main", "labels=bug"], True),
        (["pr.base.x=main"], False),
        (["missing=null"], False),
    ],
)
def test_filters(filters, expected):
    assert matches(filters, {"n": 1, "ok": True, "pr": {"base": "main"}, "labels": ["bug", "ui"]}) is expected


def test_a_tasks_end_starts_those_that_wait_for_that_ending(rotina):
    rotina.add("tests", command="echo broken; false")
    rotina.add("deploy", on="task:tests", filter="state=succeeded", command="true")
    rotina.add("triage", on="task:tests", filter="state=failed", command='cat "$ROTINA_EVENTS"')
    failed = rotina.run("tests")
    [run] = ended(rotina, "triage", 1)
    assert run.parent == failed.id
    assert "broken" in json.loads(run.summary)[0]["data"]["summary"]
    assert outcomes(rotina, "deploy") == ["filtered"]


@pytest.mark.parametrize(
    ("on", "command"),
    [
        ("task:{other}", "true"),
        ("event:{own}", f"{PROGRAM} emit {{other}} >&2"),
        ("file:{own}.txt", "echo >> {other}.txt"),
    ],
    ids=["ends", "emits", "files"],
)
def test_two_tasks_that_wake_each_other_stop_at_the_depth_limit(rotina, on, command):
    for own, other in ("ab", "ba"):
        rotina.add(own, on=on.format(own=own, other=other), command=command.format(other=other), report="problems")
    rotina.start("a")

    [notice] = eventually(rotina.inbox)

    assert "depth limit" in notice.text
    assert outcomes(rotina)[-1] == "too-deep"
    assert MAX_CHAIN_DEPTH < len(rotina.history()) <= MAX_CHAIN_DEPTH + 2


def test_a_task_is_not_woken_by_what_it_emits(rotina):
    rotina.add("loop", on="event:again", command=f"{PROGRAM} emit again")
    rotina.run("loop")
    assert outcomes(rotina) == ["own"]


def test_start_is_once_for_each_boot_and_only_for_tasks_that_were_there(rotina):
    context, boot = rotina.context, this_boot()
    earlier = replace(context, now=lambda: boot.at - 1000)
    tasks.add(earlier, "old", {"on": "start", "command": "true"})
    tasks.add(earlier, "edited", {"command": "true"})
    tasks.edit(context, "edited", {"on": "start"})
    rotina.add("new", on="start", command="true")

    scheduler.start(context)
    ended(rotina, "old", 1)
    scheduler.stop(context)
    assert [run.task for run in rotina.history()] == ["old"]
    upkeep.prune(replace(context, now=lambda: context.now() + 10**7), "1h")
    scheduler.start(context)
    eventually(lambda: events.recent(context)[0].replays)
    assert rotina.history() == []

    MachineStart(context.home, context.db, lambda: Boot("the next", context.now())).attend(context.now())
    assert all(ended(rotina, name, 1) for name in ("old", "edited", "new"))
