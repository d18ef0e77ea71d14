"""Every page with 1,000 tasks and 1,000,000 runs, against the same page on a ledger just big enough to fill it."""

import contextlib
import http.client
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import kit, large_ledger
from rotina.service import access, handoffs, runs, scheduler
from rotina.service.context import Context
from rotina.web import listener

SMALL, LARGE = (50, 5000), (1000, 1_000_000)
PAGES = [
    "/inbox",
    "/inbox?archived=1",
    "/tasks",
    "/tasks?q=task&state=active",
    "/tasks/task-5",
    "/tasks/task-5/edit",
    "/new",
    "/history",
    "/history?problems=1",
    "/history?task=task-5",
    "/history?before=2500",
    "/runs/{run}",
    "/handoffs",
    "/handoffs/PED-001",
    "/usage",
    "/usage?days=90",
    "/health",
]
# A page fetches these once it shows. They start programs: the sandbox, and git.
PARTS = ["/tasks/task-6/proof", "/health/checks?task=task-6"]


@contextlib.contextmanager
def served(task_count: int, run_count: int) -> Iterator[tuple[Context, Callable[[str], None]]]:
    """Gives the home, and a function that fetches a page."""
    with kit.scratch_home() as context:
        large_ledger.fill(context, task_count, run_count)
        for number in range(20):
            handoffs.send(context, handoffs.Draft(origin="A", recipient="B", ask=f"Count {number}.", criterion="All"))
        scheduler.start(context)
        argv = [kit.PROGRAM, "web", "--port", "0", "--no-open"]
        with subprocess.Popen(argv, env=context.environment, stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                yield context, fetcher(context)
            finally:
                server.terminate()


def fetcher(context: Context) -> Callable[[str], None]:
    port, run = listener.port_of(context.home), runs.recent(context, most=1)[0].id
    headers = {"Authorization": f"Bearer {access.create(context, 'token', 'benchmark')}"}

    def fetch(address: str) -> None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", address.format(run=run), headers=headers)
            response = connection.getresponse()
            if not response.read() or response.status != 200:
                raise RuntimeError(f"{address} answered {response.status}.")

    return fetch


def main() -> None:
    with served(*SMALL) as (_, small), served(*LARGE) as (_, large):
        large("/api/status")  # waits for the server to be up
        first = {address: kit.seconds(partial(large, address)) for address in PAGES}
        slowest = max(first, key=first.get)
        kit.show(f"the slowest first answer: {slowest}", first[slowest])
        for address in PAGES + PARTS:
            taken = kit.medians(21, small=partial(small, address), large=partial(large, address))
            kit.show(address, taken["large"], taken["small"], "goal: 100 ms and 2x" if address in PAGES else "")


if __name__ == "__main__":
    main()
