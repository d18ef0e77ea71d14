"""Tasks, runs and spending summed up a screenful at a time."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from rotina import schedules
from rotina.agents.registry import agent_names, installed_agents
from rotina.config import load_config
from rotina.ledger import inbox, overview, tasks, worktrees
from rotina.ledger.overview import Glimpse, Total
from rotina.ledger.worktrees import WorktreeState
from rotina.model.instants import to_datetime
from rotina.model.options import Options, read_values
from rotina.model.records import Item, Run, Task, TaskState, moment
from rotina.model.text import storable
from rotina.service import catalog
from rotina.service.context import Context
from rotina.service.defining import timed

__all__ = ["Glimpse", "Total"]

_OUTCOMES_SHOWN = 14
_ON_A_TIMELINE = 300
_SPENDERS_SHOWN = 20
_PROJECTS_OFFERED = 50
_PREVIEWED = 4
_PERIODS_REMEMBERED = 32


class TaskPage(Struct):
    tasks: list[Task]
    outcomes: dict[str, list[Glimpse]]  # each task's latest, oldest first
    counts: dict[str, int]  # by state, of all that match the search


class Spending(Struct):
    days: list[Total]  # every day of the period, oldest first
    tasks: list[Total]  # those that spent the most tokens


_closed_days: dict[tuple[str, date, date, int | None], Spending] = {}


def task_page(context: Context, search: str, state: TaskState | None, skip: int, most: int) -> TaskPage:
    db, search = context.db, storable(search.strip()[:200])
    stored = overview.task_page(db, search, state, skip, most)
    outcomes: dict[str, list[Glimpse]] = {task.name: [] for task in stored}
    latest = overview.latest_of_each(db, [task.id for task in stored], _OUTCOMES_SHOWN)
    for run in sorted(latest, key=lambda run: run.id):
        outcomes[run.task].append(run)
    return TaskPage(catalog.summaries(context, stored), outcomes, overview.count_tasks(db, search))


def timeline(context: Context, listed: Sequence[Run], name: str | None, *, problems: bool = False) -> list[Glimpse]:
    """A page of history and a good stretch of what came before it, newest first."""
    if not listed:
        return []
    return overview.latest(context.db, _task_id(context, name), problems, listed[0].id, _ON_A_TIMELINE)


def spending(context: Context, name: str | None, days: int) -> Spending:
    today, task_id = to_datetime(context.now()).date(), _task_id(context, name)
    period = [today - timedelta(days=ago) for ago in reversed(range(days))]
    # Yesterday may still be today on another machine of the team. The days before it are summed only once.
    first, first_open = period[0], period[max(days - 2, 0)]
    key = (context.home.state, first, first_open, task_id)
    if len(_closed_days) > _PERIODS_REMEMBERED:
        _closed_days.clear()
    closed = _closed_days.get(key) or _spent(context, first, first_open - timedelta(days=1), task_id)
    _closed_days[key], recent = closed, _spent(context, first_open, today, task_id)
    by_day = {total.label: total for total in closed.days + recent.days}
    by_task: dict[str, Total] = {}
    for total in closed.tasks + recent.tasks:
        by_task[total.label] = by_task[total.label] + total if total.label in by_task else total
    return Spending(
        [by_day.get(day) or Total(day, 0, 0, None) for day in map(str, period)],
        sorted(by_task.values(), key=lambda total: -total.tokens)[:_SPENDERS_SHOWN],
    )


def _spent(context: Context, first: date, last: date, task_id: int | None) -> Spending:
    db = context.db
    return Spending(overview.spend_by_day(db, first, last, task_id), overview.spend_by_task(db, first, last, task_id))


def preview(context: Context, changes: Mapping[str, object], name: str | None) -> tuple[str, list[datetime]]:
    """The schedule in words and its next runs, were these changes saved to the task `name` or to a new one."""
    task, values, now = tasks.named(context.db, name) if name else None, read_values(changes), context.now()
    options = replace(task.definition.options if task else Options(), **values)
    definition = timed(options, values, task, now)[0]
    if definition.schedule is None:
        return "", []
    left = options.limit - (task.used if task else 0) if options.limit else _PREVIEWED
    instants = schedules.upcoming(definition.schedule, now, _PREVIEWED)[: max(left, 0)]
    zone = ZoneInfo(definition.zone)
    return definition.schedule.words, [moment(each, zone) for each in instants if each <= (definition.until or each)]


def prompts_behind(context: Context, items: Sequence[Item]) -> set[str]:
    """Which of these items' tasks are an agent's, and so write prose."""
    return set(overview.prompts_among(context.db, {item.task for item in items if item.task}))


def requests_of(context: Context, run: Run) -> list[Item]:
    return [item for item in inbox.of_run(context.db, run.id) if item.awaits_answer]


def worktree_state(context: Context, run: Run) -> WorktreeState | None:
    stored = worktrees.at(context.db, run.folder) if run.folder else None
    return stored.state if stored else None


def projects(context: Context) -> list[str]:
    return overview.projects(context.db, _PROJECTS_OFFERED)


def agents(context: Context) -> tuple[list[str], list[str]]:
    """All that are known, and those that are installed."""
    config = load_config(context.home)
    return agent_names(config), installed_agents(config, context.environment)


def _task_id(context: Context, name: str | None) -> int | None:
    return tasks.named(context.db, name, or_deleted=True).id if name else None
