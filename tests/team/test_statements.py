"""The SQL that the scheduler's own tests do not reach gives the same answers on both databases."""

import io
from datetime import date

from rotina.ledger import (
    approvals,
    conversations,
    events,
    exchange,
    history,
    imports,
    inbox,
    overview,
    tasks,
    tokens,
    watched_files,
    watches,
    worktrees,
)
from rotina.model.instants import DAY
from rotina.model.outcome import Piece
from rotina.model.permissions import Request
from rotina.model.transcript import Usage
from rotina.scheduler.events import publish
from rotina.service import upkeep
from rotina.worktrees.publish import Push
from rotina.worktrees.worktree import Worktree


def begin(world):
    world.add("Night_ly", prompt="Look.", on=["file:*.csv", "event:deploy"])
    world.run("Night_ly", verdict="finding", thread="c1", usage=Usage(3, 4, 0.5), output=[Piece(0, "output", b"x")])
    return world.db, tasks.named(world.db, "Night_ly")


def test_overviews(world):
    db, task = begin(world)
    day = date.fromisoformat(upkeep.usage(world.context)[0].day)
    assert (overview.count_tasks(db, "night_"), overview.count_tasks(db, "n%")) == ({"active": 1}, {})
    assert [each.id for each in overview.task_page(db, "", None, 0, 5)] == [task.id]
    assert (overview.projects(db, 5), overview.prompts_among(db, [task.name])) == ([world.project], [task.name])
    assert overview.latest(db, task.id, False, 99, 5) == overview.latest_of_each(db, [task.id, 99], 5) != []
    assert overview.spend_by_day(db, day, day, None) == [overview.Total(str(day), 1, 7, 0.5)]
    assert overview.spend_by_task(db, day, day, task.id) == [overview.Total(task.name, 1, 7, 0.5)]


def test_what_each_part_keeps(world):
    db, task = begin(world)
    with db.write():
        for _ in range(2):
            imports.record(db, "crontab:1", "digest", task.id)
            watched_files.update(db, task.id, "file:*.csv", {"a.csv": "1", "b.csv": None})
            watches.remember(db, "subject", watches.Told(1, 2))
            approvals.grant(db, task.id, "ls")
        watched_files.forget_unwatched(db)
        tokens.insert(db, "hash", "hook", "ci", world.now, None)
        item = inbox.post(db, "approval", "May I?", world.now, task_id=task.id, run_id=1)
        request = Request(kind="command", tool="sh", subject="ls")
        approvals.open_request(db, item, task.id, 1, request, "ls", world.now, world.now + 1)
        approvals.decide(db, item, "allowed", None, "someone", world.now)
    assert imports.living(db) == {"crontab:1": (task.name, "digest")}
    assert watched_files.stamps(db, task.id, "file:*.csv") == {"a.csv": "1"}
    assert [spell.run_id for spell in watched_files.spells(db, task.id)] == [1]
    assert (watches.told(db, "subject"), approvals.count_grants(db, task.id)) == (watches.Told(1, 2), 1)
    assert (tokens.kind_of(db, "hash", world.now), tokens.hash_of(db, "hook", "ci", world.now)) == ("hook", "hash")
    assert [token.name for token in tokens.every(db, "hook", world.now)] == ["ci"]
    assert (exchange.was_let_out(db, 1), events.listened_at(db, task.id, "event:deploy", world.now)) == (True, True)
    assert (conversations.run_in(db, "c1"), conversations.follow_ups(db, task)) == (None, [])


def test_exchange_files_sort_by_their_bytes(world):
    store = exchange.LedgerStore(world.db)
    for path in ("Fila/a/r1/x", "Fila/a-b/r1/x", "Fila/a0/x", "Fila/A/x"):
        assert store.create(path, io.BytesIO(b"\0\xff"))
    assert not store.create("Fila/a0/x", io.BytesIO())
    assert (store.tree("Fila/a", 2), store.open("Fila/a0/x").read()) == ({"r1": {"x": None}}, b"\0\xff")
    store.remove_folder("Fila/a")
    assert sorted(store.tree("Fila", 1)) == ["A", "a-b", "a0"]


def test_a_worktree_holds_its_run_against_pruning(world):
    db, task = begin(world)
    place = Worktree("/p", "/p", "/p/.git", "/w", "/w", "branch")
    stored = worktrees.StoredWorktree(worktree=place, environment={}, task_id=task.id, run_id=1, created_at=1)
    stored.state = "idle"
    with db.write():
        worktrees.save(db, stored)
        worktrees.record_push(db, task.id, push := Push("origin", "branch", "abc", None, None))
        inbox.archive_all_answered(db, world.now)
        publish(db, "event:unheard", {}, world.now)
    assert (worktrees.abandoned(db), worktrees.last_push(db, task.id)) == ([stored], push)
    assert (worktrees.run_at_work(db, stored), worktrees.notices(db, stored)) == (None, [])
    world.now += 2 * DAY
    assert upkeep.prune(world.context, "1d") == 0
    with db.write():
        worktrees.forget(db, stored)
    assert (upkeep.prune(world.context, "1d"), history.recent(db, most=5), events.recent(db, None, 5)) == (1, [], [])
