"""This home's part in an exchange: where it is, what the home is called there, and how its attempts stand."""

import os
import shlex

from rotina.handoff.contract import Receipt, Request, fold
from rotina.handoff.decision import Fate
from rotina.handoff.exchange import Exchange, held
from rotina.handoff.folder import FolderStore
from rotina.home import Home
from rotina.ledger import history
from rotina.ledger.database import Database
from rotina.ledger.exchange import LedgerStore, parties, was_let_out
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import NotFoundError

_HOST_FILE = "exchange-host"


def open_exchange(db: Database, folder: str | None) -> Exchange:
    """With no folder, the ledger itself."""
    return Exchange(FolderStore(os.path.expanduser(folder)) if folder else LedgerStore(db))


def folder_of(task: StoredTask) -> str | None:
    folder = task.definition.options.exchange
    return os.path.realpath(os.path.expanduser(folder)) if folder else None


def host_name(home: Home) -> str:
    """Chosen once: machines' own names change and repeat, and one machine may have several homes."""
    state = Exchange(FolderStore(home.state))
    while (name := state.read(_HOST_FILE)) is None:
        state.create(_HOST_FILE, held(f"{os.uname().nodename}-{os.urandom(4).hex()}".encode()))
    return name.decode(errors="replace").strip()


def fate_of(db: Database, attempt: Receipt) -> Fate:
    """Of an attempt that this home made. A run stays active until its processes are known to be gone."""
    try:
        run = history.get(db, attempt.run or 0)
    except NotFoundError:
        return "dead"
    if run.is_active:
        return "alive"
    return "harmless" if attempt.contained and not was_let_out(db, run.id) else "dead"


def unattended(db: Database, exchange: Exchange, request: Request) -> list[str]:
    """A sentence for each side of a request that nothing here will take up by itself."""
    sides = [
        ("consume", request.recipient, "request", "answer it"),
        ("collect", request.origin, "return", "use its answer"),
    ]
    candidates = [task for task in parties(db) if folder_of(task) == exchange.store.root]
    sentences = []
    for role, name, event, deed in sides:
        tasks = [task for task in candidates if fold(getattr(task.definition.options, role) or "") == fold(name)]
        if not tasks:
            command = f"rotina add NAME --{role} {shlex.quote(name)}{exchange.option} --on {event} --prompt TEXT"
            sentences.append(f"No task here will {role} for {name}. Unless someone else is to {deed}: `{command}`.")
        elif not any(task.is_live and (task.next_due or task.definition.options.on) for task in tasks):
            state = "runs only by hand" if tasks[0].is_live else "is not active"
            sentences.append(f"No task here will {role} for {name} by itself: '{tasks[0].name}' {state}.")
    return sentences
