"""Starting, stopping and watching runs, and reading what they left."""

import codecs
from collections.abc import Iterator

from rotina.ceiling import load_ceiling
from rotina.ledger import history, hosts, inbox, output, runs, tasks
from rotina.model.errors import InvalidError, NotFoundError, RefusedError
from rotina.model.limits import MAX_CHAIN_DEPTH
from rotina.model.records import Item, Run, run_number
from rotina.model.transcript import Entry
from rotina.service import scheduler
from rotina.service.context import Context

_SECONDS_TO_STOP = 30


def start(context: Context, name: str) -> Run:
    """Queue a run by hand. It moves neither the next time nor the limit."""
    from rotina.service.reach import check_may_start
    from rotina.service.tasks import check_approved

    db = context.db
    with context.write() as now:
        task = tasks.named(db, name)
        check_approved(context, task)
        check_may_start(context, task, "run")
        if task.route == tasks.host_route(db.host):
            load_ceiling(context.home).permissions(task.definition.options)
        if active := runs.active_of(db, task.id):
            raise RefusedError(
                f"'{name}' already has run {active.id}, which is {active.state}. "
                f"Follow it with `rotina log {active.id} -f`, or end it with `rotina stop {name}`."
            )
        cause = runs.lineage(db, context.calling_run) if context.calling_run else None
        if cause and cause.depth >= MAX_CHAIN_DEPTH:
            raise RefusedError(
                f"'{name}' is not started: the chain of runs is at its depth limit of {MAX_CHAIN_DEPTH}."
            )
        parent_id, depth = (context.calling_run, cause.depth + 1) if cause else (None, 0)
        return history.get(db, runs.enqueue(db, task, "manual", now, parent_id=parent_id, depth=depth))


def check_startable(context: Context, name: str) -> None:
    """For a caller that will wait for the run: refuse before queueing what nothing would start."""
    route = tasks.named(context.db, name).route
    is_local = route == tasks.host_route(context.db.host)
    if not is_local and route not in hosts.served(context.db, context.now()):
        raise RefusedError(f"'{name}' cannot start now. {hosts.why_unserved(route)} Or queue it with --detach.")
    if is_local and not context.home.has_scheduler() and not scheduler.may_autostart(context):
        raise RefusedError("No scheduler is running, and ROTINA_AUTOSTART forbids starting one. Run `rotina serve`.")


def stop(context: Context, name: str) -> Run:
    """End the task's active run, and wait a while for it to be gone. The schedule is left alone."""
    from rotina.scheduler import due

    db = context.db
    with context.write() as now:
        found = runs.active_by_name(db, name)
        if found is None:
            tasks.named(db, name, or_deleted=True)
            raise RefusedError(f"'{name}' has no active run to stop.")
        run, task = found
        runs.ask_to_stop(db, run.id, context.user)
        if run.state == "queued":
            due.drop(
                db,
                run,
                task,
                "stopped",
                None,
                f"Stopped by {context.user} before it started.",
                now,
                problem=False,
            )
            with due.isolated(db, task, now):
                due.conclude(db, task, now)
    for _ in scheduler.polling(_SECONDS_TO_STOP):
        stopped = history.get(db, run.id)
        if not stopped.is_active or _is_abandoned(context, stopped) or _is_on_silent_host(context, stopped):
            break
    return stopped


def get(context: Context, run: int | str) -> Run:
    return history.get(context.db, run_number(run))


def named_or_numbered(context: Context, run: str) -> Run:
    """A run by its id, or a task's latest that started."""
    if run.lower().removeprefix("r").isdecimal():
        return get(context, run)
    latest = history.latest_started(context.db, tasks.named(context.db, run, or_deleted=True).id)
    if latest is None:
        raise NotFoundError(f"'{run}' has not run yet. `rotina run {run}` runs it now.")
    return latest


def recent(
    context: Context,
    name: str | None = None,
    *,
    problems: bool = False,
    most: int = 20,
    before: int | None = None,
) -> list[Run]:
    if not 1 <= most < 2**62:
        raise InvalidError(f"Cannot show {most} runs. Ask for 1 or more.")
    task_id = tasks.named(context.db, name, or_deleted=True).id if name else None
    return history.recent(context.db, task_id=task_id, problems=problems, before=before, most=most)


class LogReader:
    """Reads a run's log on from where it left off."""

    def __init__(self, context: Context, run_id: int, position: int = 0) -> None:
        self.position = position
        self._db = context.db
        self._run_id = run_id
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self, *, is_last: bool = False) -> list[Entry]:
        entries: list[Entry] = []
        printed: list[str] = []

        def end_output() -> None:
            if text := "".join(printed):
                entries.append(Entry("output", text))
            printed.clear()

        for piece in output.read(self._db, self._run_id, self.position):
            if cut := piece.position - self.position:
                end_output()
                entries.append(Entry("note", f"{cut:,} bytes were cut here. The first and last 1 MB are kept."))
            if piece.kind == "output":
                printed.append(self._decoder.decode(piece.data))
            else:
                end_output()
                entries.append(Entry(piece.kind, piece.data.decode(errors="replace")))
            self.position = piece.position + len(piece.data)
        printed.append(self._decoder.decode(b"", final=is_last))
        end_output()
        return entries


def log(context: Context, run: int | str) -> list[Entry]:
    return LogReader(context, get(context, run).id).read(is_last=True)


def follow(context: Context, run_id: int) -> Iterator[Entry | Item]:
    """A run's log as it comes, and each request when it begins to wait, until the run has ended."""
    reader, shown = LogReader(context, run_id), set()
    for _ in scheduler.polling():
        run = history.get(context.db, run_id)
        yield from reader.read(is_last=not run.is_active)
        if not run.is_active:
            return
        if run.state == "waiting":
            for item in inbox.of_run(context.db, run_id):
                if item.awaits_answer and item.id not in shown:
                    shown.add(item.id)
                    yield item
        if _is_on_silent_host(context, run):
            raise RefusedError(
                f"{run.host} is silent, and run {run_id} is still marked {run.state}. "
                f"If that machine is gone for good, `rotina release {run_id}` frees the task."
            )
        if _is_abandoned(context, run):
            raise RefusedError(
                f"The scheduler has gone, and run {run_id} is still marked {run.state}. "
                "`rotina service start` starts one, which settles it."
            )


def wait(context: Context, run_id: int) -> Run:
    for _ in follow(context, run_id):
        pass
    return history.get(context.db, run_id)


def _is_on_silent_host(context: Context, run: Run) -> bool:
    db = context.db
    if run.host is None or run.host == db.host or tasks.host_route(run.host) in hosts.served(db, context.now()):
        return False
    return history.get(db, run.id).is_active


def _is_abandoned(context: Context, run: Run) -> bool:
    db = context.db
    is_here = run.host == db.host or not db.is_shared
    return is_here and not context.home.has_scheduler() and history.get(db, run.id).is_active
