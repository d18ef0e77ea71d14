"""One, two and three workers on a throw-away PostgreSQL that syncs to disk, against one scheduler on SQLite.

python -m benchmarks.team [lateness] [burst] [look]
"""

import contextlib
import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import kit
from rotina.config import Config
from rotina.ledger import hosts
from rotina.model.instants import iso
from rotina.scheduler.scheduler import Scheduler
from rotina.service import tasks
from rotina.service.context import Context
from tests.support.postgres import Postgres

BURST, SINGLES, SECONDS_TO_SCHEDULE = 1000, 60, 6
TEAMS = {0: "SQLite, one scheduler", 1: "one worker", 2: "two workers", 3: "three workers"}


@contextlib.contextmanager
def team_of(size: int, server: Postgres) -> Iterator[tuple[Context, list[int]]]:
    """A home from which to add tasks, and the schedulers' process ids. A size of 0 is SQLite."""
    ledger = server.new_ledger() if size else {}
    with contextlib.ExitStack() as stack:
        homes = [stack.enter_context(kit.scratch_home(**ledger)) for _ in range(size or 1)]
        argv, pids = [kit.PROGRAM, *(["worker", "--label", "pool"] if size else ["serve"])], []
        for home in homes:
            process = subprocess.Popen(argv, env=home.environment, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            pids.append(process.pid)
        kit.wait_for(lambda: len(hosts.every(homes[0].db)) == len(homes))
        yield homes[0], pids


def schedule(context: Context, offsets: list[float], command: str) -> tuple[list[float], Path]:
    """One task for each offset from a moment soon. Gives the due times, and the file that the commands print to."""
    marks = Path(context.resolve("marks"))
    marks.touch()
    first = round(time.time() + SECONDS_TO_SCHEDULE)
    place = {"project": context.folder, "parallel": True, "runs_on": "pool" if context.db.is_shared else None}
    with context.write():
        for number, offset in enumerate(offsets):
            when = iso(round((first + offset) * 1000))
            tasks.add(context, f"t{number}", {"when": when, "command": f"{command} >> {marks}", **place})
    if time.time() > first - 1:
        raise RuntimeError("The tasks were not ready in time. Run this on a quieter machine.")
    return [first + offset for offset in offsets], marks


def lateness(server: Postgres) -> None:
    print(f"From due time to start, {SINGLES} runs a quarter of a second apart")
    baseline: list[float] = []
    for size, name in TEAMS.items():
        with team_of(size, server) as (context, _):
            due, marks = schedule(context, [number / 4 for number in range(SINGLES)], "date +%s.%N")
            time.sleep(due[-1] - time.time())
            kit.wait_for(lambda marks=marks: len(marks.read_text().split()) == SINGLES)
            late = [start - at for start, at in zip(sorted(map(float, marks.read_text().split())), due, strict=True)]
        figures = [statistics.median(late), max(late)]
        baseline = baseline or figures
        kit.show(f"  {name}, median", figures[0], baseline[0], "goal: 50 ms" if size else "")
        kit.show(f"  {name}, worst", figures[1], baseline[1])


def burst(server: Postgres) -> None:
    print(f"{BURST:,} commands due at once, 8 at a time on each worker, to the last start")
    baseline = 0.0
    for size, name in TEAMS.items():
        with team_of(size, server) as (context, pids):
            due, marks = schedule(context, [0] * BURST, "echo")
            before = cpu_seconds(pids)
            kit.wait_for(lambda marks=marks: marks.stat().st_size >= BURST)
            taken, cpu = marks.stat().st_mtime - due[0], cpu_seconds(pids) - before
            assert marks.stat().st_size == BURST
        baseline = baseline or taken
        rate = f"{BURST / taken:.0f} runs a second, {cpu / BURST * 1000:.1f} ms of schedulers' CPU a run"
        kit.show(f"  {name}", taken, baseline, rate)


def look(server: Postgres) -> None:
    print("A look that finds nothing to do among 1,000 tasks, for all of which time it holds the write lock")
    with kit.scratch_home() as alone, kit.scratch_home(**server.new_ledger()) as shared:
        looks = {}
        for name, context in (("SQLite", alone), ("PostgreSQL", shared)):
            with context.write():
                for number in range(1000):
                    tasks.add(context, f"t{number}", {"when": "in 3 days", "command": "true"})
            looks[name] = functools.partial(Scheduler(context.db, "owner", Config()).tick, None)
        shared.db.execute("ANALYZE")
        taken = kit.medians(300, **looks)
    for name, seconds in taken.items():
        kit.show(f"  {name}", seconds, taken["SQLite"])


def cpu_seconds(pids: list[int]) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


if __name__ == "__main__":
    with contextlib.closing(Postgres(durable=True)) as postgres:
        for part in sys.argv[1:] or ["lateness", "burst", "look"]:
            {"lateness": lateness, "burst": burst, "look": look}[part](postgres)
