"""Fills a ledger as months of use would. Tasks go through the service; their past is written straight in."""

import random
from collections.abc import Iterator

from rotina.ledger import tasks as stored_tasks
from rotina.ledger.tasks import StoredTask
from rotina.model.instants import DAY, HOUR, day_of
from rotina.service import tasks
from rotina.service.context import Context

SCHEDULES = ["weekdays at 9", "every 36h", "30 7 1 * *", "mon,thu at 18:30", "monthly on 31 at 9"]
FINDING = "Three tests fail in **`checkout/`** since the last run:\n\n- `test_tax`\n- `test_refund`\n- `test_coupon`"

_SPAN = 90 * DAY
_ENDINGS = [("succeeded", None)] * 44 + [("failed", "exit")] * 3 + [("skipped", "overlap")] * 2 + [("missed", "late")]
_RUN = """INSERT INTO runs (task_id, definition_id, trigger, state, reason, problem, due_at, last_due_at, queued_at,
                            started_at, finished_at, host, summary, input_tokens, output_tokens, cost_usd)
          VALUES (?, ?, 'schedule', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""


def fill(context: Context, task_count: int = 1000, run_count: int = 1_000_000) -> None:
    """Tasks `task-0` and on, one in five a prompt, with 90 days of runs, their output, spending and inbox items.

    One run in fifty leaves an item, of which the newest 500 are open. No task is due when this returns.
    """
    db = context.db
    with db.write():
        for number in range(task_count):
            action = {"command": "true"} if number % 5 else {"prompt": "Run the tests.", "agent": "claude"}
            tasks.add(context, f"task-{number}", {"when": SCHEDULES[number // 5 % 5], "no-project": True, **action})
    if not db.is_shared:
        db.execute("PRAGMA cache_size = -500000")
    with db.write():
        db.execute_many(_RUN, _runs(context, stored_tasks.living(db), run_count))
        newest = db.value("SELECT MAX(id) FROM runs")
        db.execute(
            "INSERT INTO output SELECT id, 0, 'output', ? FROM runs WHERE id % 10 = 0 OR id = ?",
            *(b"One line of a run's output.\n" * 10, newest),
        )
        db.execute(
            """INSERT INTO inbox (kind, task_id, run_id, text, serial, created_at, updated_at, notified_at, archived_at)
               SELECT 'finding', task_id, id, ? || ' in run ' || id, id, finished_at, finished_at, finished_at,
                      CASE WHEN id <= ? THEN finished_at END FROM runs WHERE id % 50 = 0""",
            *(FINDING, newest - 500 * 50),
        )
        spent = db.rows(
            """SELECT MIN(due_at), task_id, COUNT(*), SUM(input_tokens), SUM(output_tokens), SUM(cost_usd) FROM runs
               WHERE input_tokens > 0 GROUP BY due_at / 86400000, task_id"""
        )
        db.execute_many(
            "INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [(day_of(first), *rest) for first, *rest in spent],
        )


def _runs(context: Context, living: list[StoredTask], count: int) -> Iterator[tuple[object, ...]]:
    chance, first = random.Random(0), context.now() - HOUR - _SPAN
    for number in range(count):
        task, due = living[number % len(living)], first + number * _SPAN // count
        state, reason = chance.choice(_ENDINGS)
        has_run = state in ("succeeded", "failed")
        spent = (chance.randrange(5000, 90_000), 900, chance.random() / 4) if task.agent and has_run else (0, 0, None)
        times = (due, due, due, due + 20 if has_run else None, due + 4000)
        is_problem = int(state != "succeeded")
        yield (task.id, task.definition_id, state, reason, is_problem, *times, context.db.host, f"It {state}.", *spent)
