"""A round trip driven by events, and a poll over a long closed queue: `python -m benchmarks.handoffs`."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from benchmarks import kit
from rotina.handoff.consumer import Consumer
from rotina.handoff.exchange import Exchange
from rotina.handoff.folder import FolderStore
from rotina.handoff.poll import Worker
from rotina.service import handoffs, scheduler, tasks
from rotina.service.context import Context

CLOSED = 10_000
ROUNDS = 11
DRAFT = handoffs.Draft(origin="Buyer", recipient="Analyst", ask="Deficits?", criterion="minimum - balance")


def add_both_sides(context: Context, exchange: str | None) -> None:
    shared = {"exchange": exchange, "no_project": True}
    tasks.add(context, "analyst", {"consume": "Analyst", "on": ["request"], "command": "echo 3", **shared})
    tasks.add(context, "planner", {"collect": "Buyer", "on": ["return"], "command": "echo Planned", **shared})
    scheduler.start(context)


def round_trip(context: Context, exchange: str | None) -> str:
    sent = handoffs.send(context, DRAFT, exchange)
    if handoffs.wait(context, sent.id, exchange, until="used", seconds=60).condition != "used":
        raise RuntimeError(f"{sent.id} was not used.")
    return sent.id


def two_commands() -> None:
    for line in ("echo 3", "echo Planned"):
        subprocess.run(["/bin/sh", "-c", line], stdout=subprocess.DEVNULL, check=True)


def time_round_trips(exchange: str | None) -> None:
    with kit.scratch_home() as context:
        if exchange:
            handoffs.init(context, exchange)
        add_both_sides(context, exchange)
        taken = kit.medians(ROUNDS, trip=partial(round_trip, context, exchange), bare=two_commands)
        where = "a folder" if exchange else "the ledger"
        kit.show(f"send, answer, use through {where}, against the commands", taken["trip"], taken["bare"], "goal: 1 s")


def list_folders(queue: str) -> None:
    for request in os.listdir(queue):
        for revision in os.listdir(f"{queue}/{request}"):
            os.listdir(f"{queue}/{request}/{revision}")


def time_closed_queue() -> None:
    with kit.scratch_home() as context:
        root = handoffs.init(context, "exchange").exchange
        add_both_sides(context, root)
        first = Path(root, "Fila", round_trip(context, root))
        scheduler.stop(context)
        for number in range(2, CLOSED + 1):
            shutil.copytree(first, first.with_name(f"PED-{number:03}"), copy_function=os.link)
        worker = Worker(name="Analyst", host="here", scratch=root, fate=lambda _: "alive", harmless=lambda: False)

        def poll() -> None:
            receipt = Consumer(Exchange(FolderStore(root)), worker, lambda _: "3").poll()
            if not str(receipt.coverage).endswith(f"{CLOSED} closed"):
                raise RuntimeError(receipt.coverage)

        taken = kit.medians(5, poll=poll, listing=partial(list_folders, f"{root}/Fila"))
        kit.show(f"list the folders of {CLOSED:,} closed requests", taken["listing"])
        kit.show("poll them, receipt included", taken["poll"], taken["listing"], "goal: 3x")


if __name__ == "__main__":
    time_round_trips("exchange")
    time_round_trips(None)
    time_closed_queue()
