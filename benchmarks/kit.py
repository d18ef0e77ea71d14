"""What the benchmarks share: a throw-away home, timing, and figures shown as ratios taken in one run."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rotina.home import Home
from rotina.service import scheduler
from rotina.service.context import Context

PROGRAM = str(Path(sys.executable).with_name("rotina"))


@contextlib.contextmanager
def scratch_home(**variables: str) -> Iterator[Context]:
    """A new home on a real disk, with a project folder. Its scheduler, if one was started, is ended afterwards."""
    with tempfile.TemporaryDirectory(prefix="rotina-bench-", dir="/var/tmp") as root:
        project = Path(root, "project")
        project.mkdir()
        environment = {"PATH": os.defpath, "HOME": root, "TZ": "UTC", "ROTINA_HOME": f"{root}/home", **variables}
        opened = Context.open(Home.at(environment["ROTINA_HOME"]), environment)
        context = Context(home=opened.home, db=opened.db, now=opened.now, environment=environment, folder=str(project))
        try:
            yield context
        finally:
            scheduler.stop(context)
            context.db.close()


def command(context: Context, *args: str) -> None:
    """Run `rotina` as a user does."""
    run([PROGRAM, *args], context)


def run(argv: list[str], context: Context) -> None:
    done = subprocess.run(argv, env=context.environment, cwd=context.folder, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Error" in done.stderr:
        raise RuntimeError(f"{argv} failed: {done.stderr}")


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(rounds: int, **works: Callable[[], object]) -> dict[str, float]:
    """Takes turns between the works, so that a change in the machine's load falls on all alike."""
    taken: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            taken[name].append(seconds(work))
    return {name: statistics.median(times) for name, times in taken.items()}


def wait_for(condition: Callable[[], object], limit: float = 120) -> None:
    if not any(condition() for _ in scheduler.polling(limit)):
        raise TimeoutError(f"It did not happen within {limit} s.")


def show(what: str, taken: float, baseline: float | None = None, goal: str = "") -> None:
    ratio = f"{taken / baseline:6.2f}x" if baseline else " " * 7
    print(f"{what:<58}{taken * 1000:9.1f} ms {ratio}  {goal}".rstrip(), flush=True)


def run_parts(*parts: Callable[[], None]) -> None:
    """Those that the command line names, or else all."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
