"""Brings another scheduler's jobs in as paused tasks, each of them once."""

import importlib
import os
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from rotina import schedules
from rotina.ledger import imports, tasks
from rotina.model.errors import InvalidError, NotFoundError, RefusedError, RunError
from rotina.model.masking import mask_options, mask_urls
from rotina.model.options import read_values, set_values
from rotina.model.records import moment
from rotina.model.text import digest
from rotina.service.catalog import describe_permissions
from rotina.service.coherence import check_bounded
from rotina.service.context import Context
from rotina.service.defining import Draft, draft
from rotina.service.tasks import create
from rotina.taskfiles.importers import SCHEDULERS
from rotina.taskfiles.importers.job import Job, Source
from rotina.taskfiles.taskfile import STANDARD_INPUT, located
from rotina.zones import local_zone, zone_named


class Imported(Struct, kw_only=True):
    name: str
    source: str
    # `present` came in an earlier import, and `ended` would not run at the source either.
    outcome: Literal["imported", "present", "ended", "refused"]
    reason: str | None = None
    schedule: str | None = None
    next_runs: list[datetime] = []  # once it is resumed
    options: dict[str, Any] = {}  # credentials masked
    permissions: str | None = None
    notes: list[str] = []
    switch_off: str | None = None


class _Arrival(Struct):
    result: Imported
    origin: str
    digest: str
    made: Draft


def import_tasks(
    context: Context,
    scheduler: str,
    path: str | None = None,
    options: Mapping[str, object] | None = None,
    *,
    is_system_table: bool = False,
    dry_run: bool = False,
) -> list[Imported]:
    """`options` may hold `project` or `no_project`, which win over a job's own, and `agent` and `tz`, which do not."""
    given = {field: value for field, value in read_values(options or {}).items() if value}
    jobs = _jobs(context, scheduler, path, given, is_system_table)
    known, names = imports.living(context.db), _Names(tasks.names(context.db))
    results, arrivals = [], []
    twins: Counter[str] = Counter()
    for job in jobs:
        identity = digest(context.db.host, scheduler, *job.identity)
        twins[identity] += 1
        origin, content = f"{scheduler}:{identity}:{twins[identity]}", digest(job.options)
        result = Imported(name=job.name, source=job.where, outcome="refused", reason=job.refusal)
        if origin in known:
            _already_here(result, job, content, *known[origin])
        elif job.ended:
            result.outcome, result.reason = "ended", job.ended
        elif not job.refusal and (made := _drafted(context, job, given, result)):
            result.name = names.claim(job.name)
            arrivals.append(_Arrival(result, origin, content, made))
        result.reason = result.reason and mask_urls(result.reason)
        results.append(result)
    if arrivals and not dry_run:
        _store(context, arrivals)
    return results


def _jobs(context: Context, scheduler: str, path: str | None, given: dict[str, Any], is_system: bool) -> list[Job]:
    if scheduler not in SCHEDULERS:
        raise InvalidError(f"Cannot import from '{scheduler}'. Use one of {', '.join(SCHEDULERS)}.")
    path = path and located(path, context.folder)
    if path and path != STANDARD_INPUT and not os.path.exists(path):
        raise InvalidError(f"There is no file or folder {path}.")
    zone = zone_named(given["tz"]) if given.get("tz", "local").lower() != "local" else local_zone()
    source = Source(path, context.environment, context.resolve(), context.now(), zone, is_system)
    jobs: list[Job] = importlib.import_module(f"rotina.taskfiles.importers.{scheduler}").read(source)
    return jobs


class _Names:
    def __init__(self, taken: list[str]) -> None:
        self._taken = set(taken)
        self._tried: Counter[str] = Counter()

    def claim(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._tried[stem] += 1
            name = f"{stem}-{self._tried[stem] + 1}"
        self._taken.add(name)
        return name


def _already_here(result: Imported, job: Job, content: str, name: str, content_then: str) -> None:
    result.name, result.outcome, result.reason = name, "present", "It was imported before, and is left as it is."
    if content != content_then or job.refusal:
        result.notes = [
            f"The source has changed since. To take it as it is now, `rotina delete {name}` and import again."
        ]


def _drafted(context: Context, job: Job, given: dict[str, Any], result: Imported) -> Draft | None:
    """Fills in the result, either way."""
    if job.environment is not None:
        context = replace(context, environment=job.environment)
    try:
        made = _ending_as_at_source(context, job, _with_given(read_values(job.options), given))
    except (InvalidError, RefusedError, NotFoundError, RunError) as error:
        result.reason = str(error)
        return None
    definition = made.definition
    coming = schedules.upcoming(definition.schedule, made.drafted_at, 3) if definition.schedule else []
    result.outcome, result.schedule, result.switch_off = "imported", definition.words, job.switch_off
    result.next_runs = [moment(instant, ZoneInfo(definition.zone)) for instant in coming]
    result.options = mask_options(set_values(definition.options))
    result.permissions = describe_permissions(made.permissions, definition)
    result.notes = [mask_urls(note) for note in job.notes]
    return made


def _with_given(own: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    values = {field: value for field, value in own.items() if value}
    place = {field: given[field] for field in ("project", "no_project") if field in given}
    if place and "thread" not in values:
        dropped = ("project", "no_project", "workspace") if "no_project" in place else ("no_project",)
        values = {field: value for field, value in values.items() if field not in dropped} | place
    fallbacks = ("tz", "agent") if "prompt" in values else ("tz",)
    return {field: given[field] for field in fallbacks if field in given} | values


def _ending_as_at_source(context: Context, job: Job, values: dict[str, Any]) -> Draft:
    """With --forever only where Rotina would otherwise ask for an end, which no source has."""
    made = draft(context, job.name, {**values, "forever": True})
    definition = replace(made.definition, options=replace(made.definition.options, forever=False))
    try:
        check_bounded(definition)
    except InvalidError:
        job.notes.append("As at the source, it calls a model without end (--forever). Consider --limit or --until.")
        return made
    return replace(made, definition=definition)


def _store(context: Context, arrivals: list[_Arrival]) -> None:
    with context.write() as now:
        if imports.living(context.db).keys() & {arrival.origin for arrival in arrivals}:
            raise RefusedError("Another import of these jobs came first. Nothing was added; import again to see them.")
        for arrival in arrivals:
            task = create(context, arrival.result.name, arrival.made, now, paused=True)
            imports.record(context.db, arrival.origin, arrival.digest, task.id)
