"""What grows: a million runs, a month of downtime, a gigabyte of output, and a home ten times the usual size.

python -m benchmarks.scale [history] [downtime] [flood] [interfaces]
"""

import contextlib
import itertools
import json
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

import psutil
from msgspec.structs import replace

from benchmarks import kit, large_ledger, web
from rotina.model.instants import DAY
from rotina.service import runs, scheduler, tasks
from rotina.service.context import Context

Works = dict[str, Callable[[], object]]

COMMANDS = [
    *("list", "show task-6", "next task-6", "history", "history task-6", "log 10", "inbox --all", "events", "status"),
    *("edit task-6 --timeout 2h", "pause task-7", "resume task-7", "run task-6", "emit nothing", "archive i1"),
    *("export task-6", "templates", "handoff list", "worktrees", "notify status", "doctor task-6", "verify task-6"),
    *("doctor", "backup", "prune --older-than 365d"),
]
ROUTES = [
    *("tasks", "tasks/task-6", "next?when=task-6", "runs", "runs?problems=true", "runs/{run}", "runs/{run}/log"),
    *("inbox", "events", "handoffs", "usage", "status"),
]
TOOLS = {
    **{tool: {} for tool in ("list", "inbox", "history", "list_handoffs")},
    **{tool: {"name": "task-6"} for tool in ("show", "pause")},
    "log": {"run": "10"},
}


def compare(small: Works, large: Works, goal: str = "") -> None:
    for name in small:
        taken = kit.medians(5, small=small[name], large=large[name])
        kit.show(f"  {name}", taken["large"], taken["small"], goal)


def commands(context: Context, lines: list[str]) -> Works:
    return {line: partial(kit.command, context, *line.split()) for line in lines}


def history() -> None:
    print("With 1,000 tasks and 1,000,000 runs, against 1,000 runs")
    lines = ["history --problems", "inbox", "usage", "watchdog"]
    with kit.scratch_home() as small, kit.scratch_home() as large:
        for context, run_count in ((small, 1000), (large, 1_000_000)):
            large_ledger.fill(context, 1000, run_count)
            scheduler.start(context)
        compare(commands(small, lines), commands(large, lines), "goal: 2x")


def downtime() -> None:
    with kit.scratch_home() as context:
        long_ago = replace(context, now=lambda: context.now() - 30 * DAY)
        with context.db.write():
            for number in range(1000):
                tasks.add(long_ago, f"t{number}", {"when": "* * * * *", "command": "true", "parallel": True})

        def restart() -> None:
            scheduler.start(context)
            kit.wait_for(lambda: context.db.value("SELECT MIN(used) FROM tasks") >= 30 * 24 * 60)

        kit.show("Restart after 30 days, 1,000 tasks on * * * * *", kit.seconds(restart), goal="goal: 5 s")


def flood() -> None:
    with kit.scratch_home() as context:
        server = psutil.Process(scheduler.start(context))
        for size in ("10M", "1G", "10G"):
            tasks.add(context, size, {"command": f"yes | head -c {size}"})
            run, peak = runs.start(context, size), 0
            for _ in scheduler.polling():
                peak = max(peak, server.memory_info().rss)
                if not runs.get(context, run.id).is_active:
                    break
            print(f"The scheduler's peak memory while a run prints {size}B: {peak / 2**20:.1f} MB")


@contextlib.contextmanager
def mcp_tools(context: Context) -> Iterator[Works]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([kit.PROGRAM, "mcp"], env=context.environment, cwd=context.folder, **pipes) as server:
        numbers = itertools.count()

        def request(method: str, **params: object) -> None:
            message = {"jsonrpc": "2.0", "id": next(numbers), "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            if (result := json.loads(server.stdout.readline())["result"]).get("isError"):
                raise RuntimeError(result)

        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "b", "version": "1"})
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)
        call = partial(request, "tools/call")
        yield {f"MCP {tool}": partial(call, name=tool, arguments=given) for tool, given in TOOLS.items()}


@contextlib.contextmanager
def every_interface(task_count: int, run_count: int) -> Iterator[Works]:
    with web.served(task_count, run_count) as (context, fetch), mcp_tools(context) as tools:
        routes = {f"GET /api/{route}": partial(fetch, f"/api/{route}") for route in ROUTES}
        yield {**routes, **tools, **commands(context, COMMANDS)}


def interfaces() -> None:
    print("With 1,000 tasks and 200,000 runs, against 100 and 20,000")
    with every_interface(100, 20_000) as small, every_interface(1000, 200_000) as large:
        compare(small, large)


if __name__ == "__main__":
    kit.run_parts(history, downtime, flood, interfaces)
