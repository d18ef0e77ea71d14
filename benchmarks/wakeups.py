"""How soon an event starts its action, and a due prompt reaches the model: python -m benchmarks.wakeups"""

import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from benchmarks import kit
from rotina.scheduler.watching import QUIET
from rotina.service import conversations, events, runs, scheduler, tasks
from rotina.service.context import Context
from tests.support import claude_rig, codex_rig
from tests.support.model import Say, ScriptedModel
from tests.support.wakeups import verdict

ROUNDS = 21
AGENT_ROUNDS = 9


def finish(context: Context, name: str, count: int) -> None:
    kit.wait_for(lambda: sum(not run.is_active for run in runs.recent(context, name, most=1000)) >= count)


def to_action(context: Context, on: str, cause: Callable[[], object], *, from_its_record: bool = False) -> float:
    """The median time from a cause to the action's first instruction, which reads the clock."""
    name, delays = f"t{time.monotonic_ns()}", []
    tasks.add(context, name, {"on": on, "command": "date +%s.%N", "report": "problems"})
    scheduler.start(context)
    for count in range(1, ROUNDS + 1):
        time.sleep(0.3 + count * QUIET / 1000 / ROUNDS)  # at every phase of the watcher's clock
        began = time.time()
        cause()
        finish(context, name, count)
        if from_its_record:
            began = events.recent(context, most=1)[0].at.timestamp()
        delays.append(float(runs.recent(context, name, most=1)[0].summary) - began)
    tasks.delete(context, [name])
    return statistics.median(delays)


def measure_events() -> None:
    with kit.scratch_home() as context:
        recorded = to_action(context, "event:go", lambda: kit.command(context, "emit", "go"), from_its_record=True)
        kit.show("emit, once the command has started, to the action", recorded, goal="goal: 50 ms")
        kit.show(
            "the same with the command's start",
            to_action(context, "event:go", lambda: kit.command(context, "emit", "go")),
        )
        files = (Path(context.folder, f"{number}.txt") for number in itertools.count())
        changed = to_action(context, "file:**/*.txt", lambda: next(files).write_text("x"))
        debounce = 1.5 * QUIET  # between one and two of the watcher's steps
        kit.show("a file's change to the action", changed)
        kit.show(f"the same less the mean debounce of {debounce:g} ms", changed - debounce / 1000, goal="goal: 50 ms")


def measure_agent(agent: str, rig: ModuleType, sandboxed: str, resuming: Callable[[str], list[str]]) -> None:
    """`sandboxed` is the agent's option for its own sandbox, which a scheduled prompt has by default."""
    with ScriptedModel() as model, kit.scratch_home() as context:
        context.environment.update(rig.prepare(Path(context.folder).with_name("user"), model))

        def directly(*options: str) -> tuple[float, str]:
            model.script(Say("Done."))
            count, began = len(model.requests), time.time()
            thread = rig.converse(context.environment, context.folder, "Look.", *options)
            return model.requests[count].arrived - began, thread

        def when_due(name: str) -> float:
            model.script(verdict("nothing"))
            count = len(model.requests)
            finish(context, name, 1)
            return model.requests[count].arrived - runs.recent(context, name)[0].due_at.timestamp()

        scheduler.start(context)
        rounds = []
        for number in range(AGENT_ROUNDS):
            bare, _ = directly()
            new, thread = directly(sandboxed)
            tasks.add(context, f"new{number}", {"when": "in 1 second", "prompt": "Look."})
            scheduled = when_due(f"new{number}")
            resumed, _ = directly(sandboxed, *resuming(thread))
            woken = when_due(conversations.follow_up(context, "in 2 seconds", "Look.", {"thread": thread}).name)
            rounds.append((bare, new, scheduled, resumed, woken))
    bare, new, scheduled, resumed, woken = map(statistics.median, zip(*rounds, strict=True))
    kit.show(f"{agent} called directly, to its first request", bare)
    kit.show(f"{agent} called directly, with its sandbox on", new, bare)
    kit.show(f"{agent} from the due time, against the first", scheduled, bare)
    kit.show(f"{agent} from the due time, against the second", scheduled, new, "goal: 1.5x")
    kit.show(f"{agent} resumed directly, with its sandbox on", resumed)
    kit.show(f"{agent} woken, from the due time", woken, resumed, "goal: 1.5x")


if __name__ == "__main__":
    measure_events()
    measure_agent(
        "claude", claude_rig, '--settings={"sandbox": {"enabled": true}}', lambda thread: [f"--resume={thread}"]
    )
    measure_agent("codex", codex_rig, "--sandbox=workspace-write", lambda thread: ["resume", thread])
