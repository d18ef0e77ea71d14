"""Another scheduler, given the same work as Rotina: `python -m benchmarks.peer NAME FOLDER`.

It reads [[due, command], ...] from FOLDER/work.json, prints a line once all is scheduled, and runs until killed.
"""

import json
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

AT_ONCE = 8
Work = list[tuple[float, str]]


def start(command: str) -> None:
    subprocess.run(["/bin/sh", "-c", command], stdin=subprocess.DEVNULL)


def bare(work: Work, _database: str) -> None:
    """Only starts the processes, and keeps no record."""

    def feed() -> None:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for due, command in work:
                if (left := due - time.time()) > 0:
                    time.sleep(left)
                pool.submit(start, command)

    threading.Thread(target=feed).start()


def apscheduler(work: Work, database: str) -> None:
    from apscheduler.executors.pool import ThreadPoolExecutor as Executor
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler

    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(url=f"sqlite:///{database}")},
        executors={"default": Executor(AT_ONCE)},
        job_defaults={"misfire_grace_time": None},
    )
    scheduler.start(paused=True)
    for due, command in work:
        scheduler.add_job(start, "date", run_date=datetime.fromtimestamp(due, UTC), args=[command])
    scheduler.resume()


def dbos(work: Work, database: str) -> None:
    from dbos import DBOS, SetEnqueueOptions

    DBOS(config={"name": "peer", "system_database_url": f"sqlite:///{database}", "log_level": "ERROR"})
    step = DBOS.step()(start)

    @DBOS.workflow()
    def job(command: str) -> None:
        step(command)

    DBOS.launch()
    queue = DBOS.register_queue("jobs", worker_concurrency=AT_ONCE, polling_interval_sec=0.05)
    for due, command in work:
        with SetEnqueueOptions(delay_seconds=max(due - time.time(), 0)):
            queue.enqueue(job, command)


def main(name: str, folder: str) -> None:
    database = f"{folder}/peer.db"
    connection = sqlite3.connect(database)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.close()
    with open(f"{folder}/work.json") as file:
        {"bare": bare, "apscheduler": apscheduler, "dbos": dbos}[name](json.load(file), database)
    print("ready", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
