"""What each page shows. What a page does, it does through the JSON API."""

from typing import Annotated, Literal, get_args

from msgspec import Meta
from starlette.responses import RedirectResponse, Response

from rotina.api import Entry, Handoff, Rotina
from rotina.model.errors import RotinaError
from rotina.model.records import TaskState
from rotina.service import catalog, handoffs, oversight, overview
from rotina.web.operation import Operation
from rotina.web.rendering import fragment, page

Skip = Annotated[int, Meta(ge=0, le=10**7)]
Stage = Literal["Needs attention", "Requested", "Being worked on", "Answered, not yet used", "Closed"]

_ITEMS_ON_A_PAGE = 25
_ROWS_ON_A_PAGE = 50
_CLOSED_HANDOFFS = 20
_LOG_SHOWN = 100_000
_PATCH_SHOWN = 300_000
_TASKS_CHECKED_UNASKED = 25


def front(_: Rotina) -> Response:
    return RedirectResponse("/inbox")


def inbox(rotina: Rotina, archived: bool = False, skip: Skip = 0) -> Response:
    found = rotina.inbox(archived_too=archived, count=skip + _ITEMS_ON_A_PAGE + 1)[skip:]
    items = found[:_ITEMS_ON_A_PAGE]
    return page(
        rotina,
        "inbox.html",
        items=items,
        archived=archived,
        prompts=overview.prompts_behind(rotina.context, items),
        has_tasks=bool(items or catalog.names(rotina.context)),
        **_paging(skip, _ITEMS_ON_A_PAGE, has_more=len(found) > len(items)),
    )


def tasks(rotina: Rotina, q: str = "", state: TaskState | None = None, skip: Skip = 0) -> Response:
    found = overview.task_page(rotina.context, q, state, skip, _ROWS_ON_A_PAGE)
    total = found.counts.get(state, 0) if state else sum(found.counts.values())
    paging = _paging(skip, _ROWS_ON_A_PAGE, has_more=total > skip + _ROWS_ON_A_PAGE)
    return page(rotina, "tasks.html", found=found, q=q, state=state, **paging)


def task(rotina: Rotina, name: str) -> Response:
    shown, runs = rotina.task(name), rotina.history(name, count=10)
    timeline = overview.timeline(rotina.context, runs, name)
    return page(rotina, "task.html", task=shown, runs=runs, timeline=timeline, events=rotina.events(name, count=5))


def history(rotina: Rotina, task: str | None = None, problems: bool = False, before: int | None = None) -> Response:
    found = rotina.history(task, problems=problems, count=_ROWS_ON_A_PAGE + 1, before=before)
    runs = found[:_ROWS_ON_A_PAGE]
    return page(
        rotina,
        "history.html",
        runs=runs,
        timeline=overview.timeline(rotina.context, runs, task, problems=problems),
        names=catalog.names(rotina.context),
        task=task,
        problems=problems,
        before=before,
        older=runs[-1].id if len(found) > len(runs) else None,
    )


def run(rotina: Rotina, run: int, whole: bool = False) -> Response:
    shown, entries = rotina.receipt(run), rotina.log(run)
    skipped, tail = (0, entries) if whole else _tail(entries)
    return page(
        rotina,
        "run.html",
        run=shown,
        entries=tail,
        skipped=skipped,
        is_cut=tail != entries,
        is_conversation=bool(shown.thread) or any(entry.kind == "prompt" for entry in entries),
        requests=overview.requests_of(rotina.context, shown),
        worktree=overview.worktree_state(rotina.context, shown),
    )


def _tail(entries: list[Entry]) -> tuple[int, list[Entry]]:
    """How many entries are left out, and the last screenfuls."""
    room = _LOG_SHOWN
    for at, entry in reversed([*enumerate(entries)]):
        if len(entry.text) > room:
            return at, [Entry(entry.kind, entry.text[len(entry.text) - room :]), *entries[at + 1 :]]
        room -= len(entry.text)
    return 0, entries


def changes(rotina: Rotina, run: int) -> Response:
    diff = rotina.diff(run)
    return fragment("changes.html", diff=diff, patch=diff.patch[:_PATCH_SHOWN])


def handoff_list(rotina: Rotina, exchange: str | None = None) -> Response:
    stages: dict[Stage, list[Handoff]] = {stage: [] for stage in get_args(Stage)}
    unreadable, left_out = [], 0
    for folder in [exchange] if exchange else [None, *handoffs.exchanges(rotina.context)]:
        try:
            listing = handoffs.listing(rotina.context, folder, most_closed=_CLOSED_HANDOFFS)
        except RotinaError as error:
            unreadable.append(str(error))
            continue
        left_out += listing.left_out
        for each in reversed(listing.handoffs):
            stages[_stage(each)].append(each)
    return page(rotina, "handoffs.html", stages=stages, unreadable=unreadable, left_out=left_out, exchange=exchange)


def _stage(handoff: Handoff) -> Stage:
    if handoff.needs_attention:
        return "Needs attention"
    if handoff.unused_answers:
        return "Answered, not yet used"
    if handoff.condition in ("used", "refused", "superseded", "voided"):
        return "Closed"
    return "Requested" if handoff.condition == "requested" else "Being worked on"


def handoff(rotina: Rotina, request: str, exchange: str | None = None, revision: int | None = None) -> Response:
    return page(rotina, "handoff.html", handoff=handoffs.show(rotina.context, request, exchange, revision=revision))


def usage(
    rotina: Rotina,
    task: str | None = None,
    days: Annotated[int, Meta(ge=1, le=366)] = 30,
    measure: Literal["tokens", "cost"] = "tokens",
) -> Response:
    spending = overview.spending(rotina.context, task, days)
    return page(rotina, "usage.html", spending=spending, task=task, days=days, measure=measure)


def health(rotina: Rotina, task: str | None = None, check: bool = False) -> Response:
    names = catalog.names(rotina.context)
    return page(
        rotina,
        "health.html",
        status=rotina.status(),
        deliveries=oversight.deliveries(rotina.context, most=8),
        names=names,
        task=task,
        should_check=check or task or len(names) <= _TASKS_CHECKED_UNASKED,
    )


def checks(rotina: Rotina, task: str | None = None) -> Response:
    return fragment("checks.html", checks=rotina.doctor(task))


def proof(rotina: Rotina, name: str) -> Response:
    return fragment("proof.html", layers=rotina.verify(name))


def _paging(skip: int, size: int, *, has_more: bool) -> dict[str, int | None]:
    return {"back": max(skip - size, 0) if skip else None, "onward": skip + size if has_more else None}


PAGES = [
    Operation("GET /", front),
    Operation("GET /inbox", inbox),
    Operation("GET /tasks", tasks),
    Operation("GET /tasks/{name}", task),
    Operation("GET /tasks/{name}/proof", proof),
    Operation("GET /history", history),
    Operation("GET /runs/{run}", run),
    Operation("GET /runs/{run}/changes", changes),
    Operation("GET /handoffs", handoff_list),
    Operation("GET /handoffs/{request}", handoff),
    Operation("GET /usage", usage),
    Operation("GET /health", health),
    Operation("GET /health/checks", checks),
]
