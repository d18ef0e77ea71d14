"""Applies 10,000 task files: new, unchanged and changed, against a bare interpreter that loads their YAML."""

import sys
import threading
import time
from pathlib import Path

from benchmarks import kit
from rotina.ledger import tasks
from rotina.service.context import Context

FILES = 10_000
SCHEDULES = ("weekdays at {time}", "every {minutes} minutes", "{minute} {hour} * * 1", "monthly on 1 at {time}")
ACTIONS = (
    "command: ./check.sh {number} --{edition}\ntimeout: 5m\nenv:\n  - SHARD={number}\n---\n",
    "agent: claude\nsandbox: read-only\ncatch-up: true\n---\nReview part {number}, {edition}.\n\nName each fault.\n",
    "agent: codex\ntz: America/Sao_Paulo\n---\nTidy part {number}, {edition}.\n",
)
BARE = """
import pathlib, sys, yaml
for path in pathlib.Path(sys.argv[1]).iterdir():
    yaml.load(path.read_text().split("---")[1], yaml.CBaseLoader)
"""


def write_files(folder: Path, edition: str) -> None:
    for number in range(FILES):
        text = f"---\nwhen: {SCHEDULES[number % len(SCHEDULES)]}\n{ACTIONS[number % len(ACTIONS)]}"
        hour, minute = divmod(number // len(SCHEDULES) % 1440, 60)  # thousands of different schedules
        times = {"hour": hour, "minute": minute, "time": f"{hour}:{minute:02}", "minutes": 60 + number}
        (folder / f"task-{number}.md").write_text(text.format(number=number, edition=edition, **times))


def apply(context: Context, folder: Path) -> tuple[float, float]:
    """How long it took, and the longest that another writer, as the scheduler is, had to wait."""
    done, waits = threading.Event(), [0.0]

    def keep_writing() -> None:
        while not done.wait(0.02):
            began = time.perf_counter()
            with context.db.write():
                waits.append(time.perf_counter() - began)

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        taken = kit.seconds(lambda: kit.command(context, "apply", str(folder)))
    finally:
        done.set()
        writer.join()
    assert len(tasks.names(context.db)) == FILES
    return taken, max(waits)


def main() -> None:
    with kit.scratch_home(ROTINA_AUTOSTART="0") as context:
        folder = Path(context.resolve("tasks"))
        folder.mkdir()
        write_files(folder, "first")
        bare = kit.seconds(lambda: kit.run([sys.executable, "-c", BARE, str(folder)], context))
        kit.show(f"read {FILES:,} files and load their YAML", bare)
        for what, edition in (("new", "first"), ("unchanged", "first"), ("changed", "second")):
            write_files(folder, edition)
            taken, held = apply(context, folder)
            kit.show(f"apply {FILES:,} {what} files", taken, bare, "goal: under 10 s")
            kit.show("  of which the ledger is held for", held, bare)


if __name__ == "__main__":
    main()
