"""Tokens and cost, per run and summed by task and day."""

from rotina.ledger.database import Database
from rotina.model.instants import day_of
from rotina.model.records import Spend
from rotina.model.transcript import Usage


def record(db: Database, run_id: int, total: Usage, now: int) -> None:
    """Bring a run's usage up to `total`, and add the difference to today's."""
    row = db.row("SELECT task_id, input_tokens, output_tokens, cost_usd FROM runs WHERE id = ?", run_id)
    assert row is not None
    task_id, before = row[0], Usage(*row[1:])
    if total == before:
        return
    db.execute(
        "UPDATE runs SET input_tokens = ?, output_tokens = ?, cost_usd = ? WHERE id = ?",
        *(total.input_tokens, total.output_tokens, total.cost_usd, run_id),
    )
    db.execute(
        """INSERT INTO spend (day, task_id, runs, input_tokens, output_tokens, cost_usd) VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (day, task_id) DO UPDATE SET
               runs = spend.runs + excluded.runs,
               input_tokens = spend.input_tokens + excluded.input_tokens,
               output_tokens = spend.output_tokens + excluded.output_tokens,
               cost_usd = COALESCE(spend.cost_usd + excluded.cost_usd, spend.cost_usd, excluded.cost_usd)""",
        *(day_of(now, db.zone), task_id, int(before == Usage())),
        *(total.input_tokens - before.input_tokens, total.output_tokens - before.output_tokens),
        None if total.cost_usd is None else total.cost_usd - (before.cost_usd or 0),
    )


def today(db: Database, now: int, payer_id: int | None = None) -> Usage:
    """By one task with its follow-ups, or by all."""
    sql = """SELECT COALESCE(SUM(s.input_tokens), 0), COALESCE(SUM(s.output_tokens), 0), SUM(s.cost_usd)
             FROM spend s JOIN tasks t ON t.id = s.task_id WHERE s.day = ?"""
    if payer_id is None:
        row = db.row(sql, day_of(now, db.zone))
    else:
        row = db.row(f"{sql} AND COALESCE(t.payer_id, t.id) = ?", day_of(now, db.zone), payer_id)
    assert row is not None
    return Usage(int(row[0]), int(row[1]), row[2])


def since(db: Database, first_day: str, task_id: int | None = None) -> list[Spend]:
    rows = db.rows(
        """SELECT s.*, t.name FROM spend s JOIN tasks t ON t.id = s.task_id
           WHERE s.day >= ? AND s.task_id = COALESCE(?, s.task_id) ORDER BY s.day DESC, t.name""",
        *(first_day, task_id),
    )
    return [
        Spend(
            day=row["day"],
            task=row["name"],
            runs=row["runs"],
            input_tokens=row["input_tokens"],
            output_tokens=row["output_tokens"],
            cost_usd=None if row["cost_usd"] is None else round(row["cost_usd"], 9),
        )
        for row in rows
    ]
