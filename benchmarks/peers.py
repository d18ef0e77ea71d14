"""Rotina, a bare loop, APScheduler and DBOS on the same work. Peers that are not installed are left out.

python -m benchmarks.peers [burst] [profile] [lateness] [idle]
"""

import contextlib
import importlib.util
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from benchmarks import kit
from benchmarks.peer import Work
from rotina.model.instants import iso
from rotina.service import runs, scheduler, tasks
from rotina.service.context import Context

PEERS = [name for name in ("apscheduler", "dbos") if importlib.util.find_spec(name)]
SECONDS_TO_SCHEDULE = {"bare": 1, "rotina": 3, "apscheduler": 5, "dbos": 15}
BURST, SINGLES, IDLE_TASKS, IDLE_SECONDS = 1000, 100, 10_000, 60


@contextlib.contextmanager
def scheduling(name: str, plan: Callable[[float, Path], Work]) -> Iterator[tuple[Context, Path, Work, int]]:
    """`plan` is told the first time by which all can be scheduled, and a file for the commands to write to."""
    with kit.scratch_home() as context:
        folder = Path(context.resolve())
        marks = folder / "marks"
        marks.touch()
        work = plan(round(time.time() + SECONDS_TO_SCHEDULE[name]), marks)
        with _rotina(context, work) if name == "rotina" else _peer(name, folder, work) as pid:
            if time.time() > work[0][0]:
                raise RuntimeError(f"{name} was not ready in time. Run this on a quieter machine.")
            yield context, marks, work, pid


@contextlib.contextmanager
def _rotina(context: Context, work: Work) -> Iterator[int]:
    with context.db.write():
        for number, (due, command) in enumerate(work):
            tasks.add(context, f"t{number}", {"when": iso(round(due * 1000)), "command": command, "parallel": True})
    yield scheduler.start(context)


@contextlib.contextmanager
def _peer(name: str, folder: Path, work: Work) -> Iterator[int]:
    (folder / "work.json").write_text(json.dumps(work))
    argv = [sys.executable, "-m", "benchmarks.peer", name, str(folder)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env={"PATH": "/usr/bin:/bin", "TZ": "UTC"}) as process:
        try:
            assert process.stdout is not None
            process.stdout.readline()
            yield process.pid
        finally:
            process.kill()


def _all_at_once(due: float, marks: Path) -> Work:
    return [(due, f"echo >> {marks}")] * BURST


def burst_of(name: str) -> float:
    """Seconds from the due time to the last start."""
    with scheduling(name, _all_at_once) as (context, marks, work, _):
        kit.wait_for(lambda: marks.stat().st_size >= BURST)
        if name == "rotina":
            kit.wait_for(lambda: [run.state for run in runs.recent(context, most=2 * BURST)] == ["succeeded"] * BURST)
        assert marks.stat().st_size == BURST
        return marks.stat().st_mtime - work[0][0]


def burst() -> None:
    print(f"{BURST:,} commands due at once, 8 at a time, to the last start; against the bare loop")
    taken: dict[str, list[float]] = {name: [] for name in ("bare", "rotina", *PEERS)}
    for round_number in range(5):
        for name, times in taken.items():
            if name != "dbos" or round_number == 0:
                times.append(burst_of(name))
    for name, times in taken.items():
        kit.show(f"  {name}", statistics.median(times), statistics.median(taken["bare"]))


def profile() -> None:
    print("Where the CPU time of Rotina's burst goes")
    with scheduling("rotina", _all_at_once) as (_, marks, work, pid):
        time.sleep(max(work[0][0] - time.time() - 0.05, 0))
        before = _cpu_seconds(psutil.Process(pid))
        kit.wait_for(lambda: marks.stat().st_size >= BURST)
        after = _cpu_seconds(psutil.Process(pid))
    for part in after:
        kit.show(f"  {part}", after[part] - before[part])


def _cpu_seconds(server: psutil.Process) -> dict[str, float]:
    loop, keepers = sum(server.threads()[0][1:]), [keeper.cpu_times() for keeper in server.children()]
    return {
        "the loop: recording, admitting and settling": loop,
        "the runs' threads: environment, pipes and output": sum(server.cpu_times()[:2]) - loop,
        "the keepers: starting and reaping": sum(sum(times[:2]) for times in keepers),
        "the commands themselves": sum(sum(times[2:4]) for times in keepers),
    }


def lateness() -> None:
    print(f"From due time to start, {SINGLES} runs a quarter of a second apart; against the bare loop")

    def plan(first: float, marks: Path) -> Work:
        return [(first + number / 4, f"date +%s.%N >> {marks}") for number in range(SINGLES)]

    baseline: list[float] = []
    for name in ("bare", "rotina", *PEERS):
        with scheduling(name, plan) as (_, marks, work, _):
            time.sleep(work[-1][0] - time.time())
            kit.wait_for(lambda marks=marks: len(marks.read_text().split()) == SINGLES)
            starts = sorted(map(float, marks.read_text().split()))
        late = [started - due for started, (due, _) in zip(starts, work, strict=True)]
        figures = [statistics.median(late), statistics.quantiles(late, n=100, method="inclusive")[98]]
        baseline = baseline or figures
        for label, figure, base in zip(("median", "p99"), figures, baseline, strict=True):
            kit.show(f"  {name}, {label}", figure, base)


def idle() -> None:
    print(f"Idle for {IDLE_SECONDS} s with {IDLE_TASKS:,} tasks, helper processes included")
    found = {}
    for name in (*PEERS, "rotina"):
        with scheduling(name, lambda first, _: [(first + 86400, "true")] * IDLE_TASKS) as (_, _, _, pid):
            time.sleep(2)
            family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
            before = _naps(family)
            time.sleep(IDLE_SECONDS)
            wake_ups = (_naps(family) - before) / IDLE_SECONDS
            found[name] = sum(member.memory_info().rss for member in family) / 2**20
        ratio = found[name] / next(iter(found.values()))
        print(f"  {name:<56}{found[name]:9.1f} MB {ratio:6.2f}x  {wake_ups:.2f} wake-ups a second")


def _naps(family: list[psutil.Process]) -> int:
    """Every time that a thread slept, also on the disk."""
    threads = [psutil.Process(thread.id) for member in family for thread in member.threads()]
    return sum(thread.num_ctx_switches().voluntary for thread in threads)


if __name__ == "__main__":
    kit.run_parts(burst, profile, lateness, idle)
