"""Makes tasks match their files: everything is read and drafted first, then stored in one transaction."""

import functools
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from rotina.ledger import tasks
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError, NotFoundError, RefusedError, RotinaError
from rotina.model.masking import mask_options
from rotina.model.options import OPTIONS, Options, set_values
from rotina.model.quantities import counted
from rotina.model.records import moment
from rotina.service import catalog
from rotina.service.coherence import check_together
from rotina.service.context import Context
from rotina.service.defining import Draft, check_name, draft
from rotina.service.tasks import create, revise
from rotina.taskfiles.restating import changes_to, with_secrets
from rotina.taskfiles.taskfile import TaskFile, find_task_files, located, read_task_file
from rotina.worktrees.layout import find_top

_MOST_SHOWN = 20
_FILES_FAULT = (InvalidError, RefusedError, NotFoundError)


class Change(Struct):
    option: str
    before: Any  # credentials masked, and None if unset
    after: Any


class Applied(Struct, kw_only=True):
    name: str
    file: str
    action: Literal["add", "change", "none"]
    changes: list[Change] = []
    schedule: str
    permissions: str | None = None  # of a task that is added or changed
    next_run: datetime | None = None  # unknown in a dry run


class _Plan(Struct):
    file: TaskFile
    task: StoredTask | None
    made: Draft | None = None  # None if nothing changes
    changes: dict[str, Any] = {}


def apply(context: Context, paths: Sequence[str], *, dry_run: bool = False) -> list[Applied]:
    """All of the files, or none. A task that has no file is left alone."""
    plans = _plans(context, [located(path, context.folder) for path in paths])
    results = [_described(plan) for plan in plans]
    if not dry_run and any(plan.made for plan in plans):
        with context.write() as now:
            for plan in plans:
                _store(context, plan, now)
    for plan, result in zip(plans, results, strict=True):
        if (task := plan.task) and task.is_live and not (dry_run and plan.made):
            result.next_run = moment(task.next_due, task.tzinfo)
    return results


def cautions(context: Context, results: Sequence[Applied]) -> list[str]:
    """What `add` would warn of, each thing once. They repeat, so a long batch is only sampled."""
    stored = [result.name for result in results if result.action != "none"][:_MOST_SHOWN]
    return list(dict.fromkeys(note for name in stored for note in catalog.show(context, name).notes))


def _plans(context: Context, paths: Sequence[str]) -> list[_Plan]:
    existing = {task.name: task for task in tasks.living(context.db)}
    began = context.now()
    context = replace(context, now=lambda: began)  # files that say the same thing get the same times
    surroundings = functools.cache(functools.partial(_surroundings, context))
    files: dict[str, TaskFile] = {}
    plans: list[_Plan] = []
    errors: list[RotinaError] = []
    for path in find_task_files(paths):
        try:
            file = read_task_file(path)
            if (first := files.setdefault(file.name, file)) is not file:
                raise file.blamed(InvalidError(f"'{file.name}' is also the name in {first.path}. Rename one of them."))
            plans.append(_plan(file, existing.get(file.name), *surroundings(file.folder)))
        except _FILES_FAULT as error:
            errors.append(error)
    if errors:
        lines = [str(error) for error in errors[:_MOST_SHOWN]]
        lines += [f"And {counted(len(errors) - _MOST_SHOWN, 'more file')}."] * (len(errors) > _MOST_SHOWN)
        raise type(errors[0])("\n".join([*lines, "Nothing was applied."]))
    return plans


def _surroundings(context: Context, folder: str) -> tuple[Context, str]:
    """A context that takes paths from a file's folder, and the default project of the files there."""
    folder = context.resolve(folder)
    return replace(context, folder=folder), find_top(folder) or folder


def _plan(file: TaskFile, task: StoredTask | None, beside: Context, default_project: str) -> _Plan:
    try:
        check_name(file.name)
        values = with_secrets(file.values, task.definition.options if task else Options())
        wanted = Options(**values)
        check_together(file.name, wanted)
        wanted = _with_places(beside, wanted, default_project)
        changes = changes_to(task, wanted) if task else _set_fields(wanted)
        made = draft(beside, file.name, changes, task) if changes else None
    except _FILES_FAULT as error:
        raise file.blamed(error) from None
    if made and task and made.definition.options == task.definition.options and made.keeps_schedule:
        made = None  # the file only spells something in another way
    return _Plan(file, task, made, changes)


def _set_fields(options: Options) -> dict[str, Any]:
    return {field: value for field in OPTIONS if (value := getattr(options, field))}


def _with_places(beside: Context, wanted: Options, default_project: str) -> Options:
    """Paths as a task stores them, taken from the file's folder: where `apply` is called makes no difference."""
    if wanted.runs_on:
        return wanted
    places: dict[str, Any] = {
        field: beside.resolve(path) for field in ("project", "env_file", "exchange") if (path := getattr(wanted, field))
    }
    if not wanted.no_project and (wanted.thread or "new").lower() == "new":
        places.setdefault("project", default_project)
    return replace(wanted, **places, writable=tuple(map(beside.resolve, wanted.writable)))


def _described(plan: _Plan) -> Applied:
    file, task, made = plan.file, plan.task, plan.made
    if made is None:
        assert task is not None
        return Applied(name=file.name, file=file.path, action="none", schedule=task.definition.words)
    before = set_values(task.definition.options) if task else {}
    after = set_values(made.definition.options)
    shown_before, shown_after = mask_options(before), mask_options(after)
    return Applied(
        name=file.name,
        file=file.path,
        action="change" if task else "add",
        changes=[
            Change(option, shown_before.get(option), shown_after.get(option))
            for option in {**after, **before}
            if before.get(option) != after.get(option)
        ],
        schedule=made.definition.words,
        permissions=catalog.describe_permissions(made.permissions, made.definition),
    )


def _store(context: Context, plan: _Plan, now: int) -> None:
    if plan.made is None:
        return
    if plan.task is None:
        plan.task = create(context, plan.file.name, plan.made, now)
        return
    task = tasks.find(context.db, plan.file.name)
    if task is None or task.definition_id != plan.task.definition_id:
        raise RefusedError(f"Someone changed '{plan.file.name}' meanwhile. Nothing was applied: apply again.")
    plan.task = revise(context, task, plan.made, plan.changes, now)
