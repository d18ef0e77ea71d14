"""Each everyday command with 1,000 tasks, against the start of a bare interpreter."""

import itertools
import sys

from benchmarks import kit
from benchmarks.large_ledger import SCHEDULES
from rotina.service import runs, scheduler, tasks
from rotina.service.context import Context

TASKS = 1000


def fill(context: Context) -> None:
    for number, when in zip(range(TASKS), itertools.cycle(SCHEDULES)):
        tasks.add(context, f"task-{number}", {"when": when, "command": f"echo finding {number}", "parallel": True})
    scheduler.start(context)
    for number in range(50):
        runs.wait(context, runs.start(context, f"task-{number}").id)


def main() -> None:
    with kit.scratch_home() as context:
        fill(context)
        names = (f"added-{number}" for number in itertools.count())

        def typed(*args: str):
            return lambda: kit.command(context, *(next(names) if arg == "NAME" else arg for arg in args))

        works = {
            "a bare interpreter": lambda: kit.run([sys.executable, "-c", "pass"], context),
            "list": typed("list"),
            "list --json": typed("list", "--json"),
            "show": typed("show", "task-500"),
            "inbox": typed("inbox"),
            "add, a command": typed("add", "NAME", "--when", "weekdays at 9", "--command", "true"),
            "add, a prompt": typed("add", "NAME", "--when", "weekdays at 9", "--agent", "claude", "--prompt", "Go."),
            "next": typed("next", "weekdays at 9"),
            "history": typed("history"),
            "status": typed("status"),
            "run, to its end": typed("run", "task-0"),
        }
        taken = kit.medians(21, **works)
        for name, seconds in taken.items():
            is_bound = name.split(",")[0].split()[0] in ("list", "show", "inbox", "add", "next")
            kit.show(name, seconds, taken["a bare interpreter"], "goal: 8x" if is_bound else "")


if __name__ == "__main__":
    main()
