"""Tools that make and manage tasks."""

from typing import Annotated, Any

from msgspec import Meta

from rotina.mcp.tools import Call, Reply, Tool
from rotina.model.options import OPTIONS, TRIGGERS, field_named
from rotina.model.records import TaskDetail
from rotina.service import catalog, conversations, runs, tasks

Name = Annotated[str, Meta(description="The task's name: letters, digits, dots, dashes and underscores.")]

_FOR_FOLLOW_UPS = [
    *"model effort tz timeout sandbox network writable run_budget check".split(),
    *(field for field in OPTIONS if OPTIONS[field].group == TRIGGERS and field not in conversations.NOT_FOR_FOLLOW_UPS),
    "agent",
]


def follow_up(
    call: Call,
    when: Annotated[str, Meta(description="Once: 'in 10 minutes', 'tomorrow at 9', 'friday 5pm' or an ISO time.")],
    prompt: Annotated[str, Meta(description="What you are to do then, and what to report.")],
    **options: Any,
) -> Reply:
    """Wake this conversation once, later, with its history: "in ten minutes run the tests again and tell me".

    Use it instead of sleeping. It works even if this program has been closed by then, and costs nothing meanwhile.
    The woken turn is not shown here. So tell the person when it is due, then call `wait` with the task's name, and
    pass its report on to them. If it is hours away, skip `wait` and say that the report will be in `rotina inbox`.
    It may write in this folder and has no network, unless the person approves more.
    """
    return _saved(call, conversations.follow_up(call.context, when, prompt, options))


def schedule(call: Call, name: Name, **options: Any) -> Reply:
    """Run a `prompt` or a shell `command` repeatedly, at a time or on an event. To be woken once, use `follow_up`.

    To watch something from this conversation, give thread "current", an end (`limit` or `until`), and if you can a
    gate, which spends no tokens while nothing changes. For "watch the deploy log every 10 minutes for 30":
    {"name": "deploy", "thread": "current", "when": "every 10 minutes", "limit": 3, "if_changed": "tail -50 deploy.log",
    "prompt": "Read the log. Say nothing while it is deploying. On an error or on success, report it as finished."}
    It is silent until there is news, and stops by itself. Call `wait` to hear it here.

    Without `thread`, each run is a new conversation, so the prompt must say everything.
    A task that needs more than writing in this folder (network, full access, another folder, variables) is saved, but
    starts only once the person has approved it. Ask for no more than the work needs.
    """
    return _saved(call, tasks.add(call.context, name, options))


def edit(
    call: Call,
    name: Name,
    unset: Annotated[tuple[str, ...], Meta(description="Options to take off the task.")] = (),
    **options: Any,
) -> Reply:
    """Change the options given and keep the rest. A task with wider permissions stops until the person approves."""
    return _saved(call, tasks.edit(call.context, name, dict.fromkeys(map(field_named, unset)) | options))


def list_tasks(call: Call) -> Reply:
    """All the person's tasks, with their state and next run."""
    return {"tasks": catalog.every(call.context)}


def show(call: Call, name: Name) -> Reply:
    """One task in full: options, permissions and next runs."""
    return {"task": catalog.show(call.context, name)}


def pause(call: Call, name: Name) -> Reply:
    """Hold a task's future runs. One that has started goes on."""
    return {"task": tasks.pause(call.context, [name])[0]}


def resume(call: Call, name: Name) -> Reply:
    """Let a paused task go on. This approves nothing."""
    return {"task": tasks.resume(call.context, [name])[0], "notes": call.scheduler_notes()}


def run(call: Call, name: Name) -> Reply:
    """Start a task now, as a trial, leaving its schedule alone. Returns at once: call `wait` with the run's id."""
    return {"run": runs.start(call.context, name), "notes": call.scheduler_notes()}


def delete(call: Call, name: Name) -> Reply:
    """End a task for good, or cancel a follow-up. Its history stays."""
    return {"deleted": name, "still_running": bool(tasks.delete(call.context, [name]))}


def _saved(call: Call, task: TaskDetail) -> Reply:
    if task.attention:
        step = f"It is NOT running. Tell the person this, and never run the command for them: {task.attention}"
    elif task.kind == "heartbeat":
        step = f"Tell the person when it is due, then call `wait` with name '{task.name}' so that they hear the result."
    else:
        step = "Tell the person when it runs, and that it reports to `rotina inbox`."
    return {"next_step": step, "task": task, "notes": call.scheduler_notes()}


TOOLS = [
    Tool(follow_up, "adds", _FOR_FOLLOW_UPS),
    Tool(schedule, "adds", OPTIONS),
    Tool(edit, "destroys", OPTIONS),
    Tool(list_tasks, "reads", name="list"),
    Tool(show, "reads"),
    Tool(pause, "adds"),
    Tool(resume, "adds"),
    Tool(run, "adds"),
    Tool(delete, "destroys"),
]
