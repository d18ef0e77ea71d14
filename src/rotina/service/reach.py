"""What an agent may do without a person: workspace-write, with no network, in its own folder."""

import os

from rotina.ceiling import load_ceiling
from rotina.ledger import approvals, conversations, events, runs, tasks
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import RefusedError
from rotina.model.options import OPTIONS, Options, spelled
from rotina.model.permissions import is_within
from rotina.service.context import Context

# A list of what is harmless, so that an option added later needs approval until someone has thought about it.
_HARMLESS = frozenset(
    """
    when prompt command agent model effort tz grace catch_up limit until forever timeout no_project workspace
    parallel sandbox approval approval_timeout deny run_budget day_budget pause_after check report thread if_
    if_changed if_new on filter consume collect
    """.split()
)
_FOLDERS = ("project", "exchange", "writable")


def is_callers(context: Context, path: str) -> bool:
    """Whether a real path lies in the caller's folder, and is neither Rotina's own nor a task's env file."""
    own = context.resolve()
    is_private = any(is_within(path, each) and not is_within(own, each) for each in _private_paths(context))
    return is_within(path, own) and not is_private


def holds_private(context: Context, folder: str) -> bool:
    """A request can name any file in its exchange as an input, and so have it read or copied."""
    return any(is_within(each, folder) for each in _private_paths(context))


def _private_paths(context: Context) -> list[str]:
    env_files = (context.resolve(file) for file, _ in tasks.env_files(context.db))
    return [context.home.state, context.home.config, *env_files]


def beyond_agents_reach(context: Context, task: StoredTask) -> list[str]:
    """What the task has, or sets going, that the calling agent may not have unasked."""
    beyond, started, seen = _excess(context, task), [task], {task.id}
    for each in started:
        for listener in events.listeners(context.db, f"task:{each.name}"):
            if listener.id not in seen and listener.is_sound:
                seen.add(listener.id)
                started.append(listener)
                # One that awaits approval shows there what it starts on.
                if listener.approved and _excess(context, listener):
                    beyond.append(f"its end starts '{listener.name}'")
    return beyond


def _excess(context: Context, task: StoredTask) -> list[str]:
    options = task.definition.options
    sandbox = options.sandbox or load_ceiling(context.home).default_sandbox(options)
    beyond = ["full access"] if sandbox == "danger-full-access" else []
    for field in OPTIONS:
        if field not in _HARMLESS and (value := getattr(options, field)):
            paths = value if isinstance(value, tuple) else (value,)
            if field not in _FOLDERS or not all(_is_workplace(context, path) for path in paths):
                beyond.append(f"--{spelled(field)}")
    if options.exchange and holds_private(context, options.exchange):
        beyond.append("an exchange that holds private files")
    if task.definition.in_worktree and options.project != context.resolve():
        # The agent could have made that repository, whose settings git obeys outside the sandbox.
        beyond.append("a worktree from another folder")
    written = {*options.writable, *([options.project] if sandbox == "workspace-write" else [])}
    if written & {"/", context.resolve(context.environment.get("HOME", "/"))}:
        beyond.append("writing to your whole home folder")
    beyond += [f"--on {event}" for event in options.on if _watches_elsewhere(context, options, event)]
    if options.prompt and _may_plant_its_agent(context, task):
        beyond.append("a PATH that leads into the agent's own folder")
    if task.payer_id and approvals.count_grants(context.db, task.payer_id):
        beyond.append("requests approved for always")
    return beyond


def _is_workplace(context: Context, folder: str) -> bool:
    """Hidden folders hold what other programs obey, such as .git/hooks, and the agents' sandboxes guard them."""
    own = context.resolve()
    return is_callers(context, folder) and "/." not in folder.removeprefix(own.rstrip("/"))


def _watches_elsewhere(context: Context, options: Options, event: str) -> bool:
    if not event.startswith("file:"):
        return False
    pattern = os.path.join(options.project or "", os.path.expanduser(event.removeprefix("file:")))
    return not is_callers(context, context.resolve(pattern))


def _may_plant_its_agent(context: Context, task: StoredTask) -> bool:
    """An agent's program runs outside the sandbox. A run looks for it everywhere but in its own project."""
    own, project = context.resolve(), task.definition.options.project
    entries = filter(os.path.isabs, os.get_exec_path(task.definition.environment))
    places = (place for entry in entries for place in (os.path.normpath(entry), os.path.realpath(entry)))
    return any(is_within(place, own) and not (project and is_within(place, project)) for place in places)


def check_may_schedule(context: Context) -> None:
    """A command that a person wrote may manage tasks. An agent at work in a run has only its verdict."""
    if context.calling_run is None:
        return
    run = runs.lineage(context.db, context.calling_run)
    if context.by_agent or (run and tasks.definition_of(context.db, run.definition_id).options.prompt):
        raise RefusedError(
            f"This was called from inside run {context.calling_run}, which cannot schedule or change tasks. "
            "Ask for a follow-up or a handoff in the verdict."
        )


def check_may_start(context: Context, task: StoredTask, verb: str) -> None:
    """For `run` and `resume`: when a person's wider task works is for that person to say."""
    if context.by_agent:
        check_may_schedule(context)
        if not conversations.was_approved(context.db, task):
            _leave_to_a_person(context, task, verb)


def check_may_delete(context: Context, task: StoredTask) -> None:
    if context.by_agent and conversations.first_author(context.db, task.id) != context.user:
        _leave_to_a_person(context, task, "delete")


def _leave_to_a_person(context: Context, task: StoredTask, verb: str) -> None:
    if beyond := beyond_agents_reach(context, task):
        raise RefusedError(
            f"'{task.name}' goes beyond what an agent may {verb} ({', '.join(beyond)}). "
            f"A person can, with `rotina {verb} {task.name}`."
        )
