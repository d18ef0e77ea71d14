"""Tries each operation that the protocol relies on, and says what an exchange really guarantees."""

import contextlib
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from rotina.handoff.exchange import Exchange, cause, held

_RACERS = 8
_SYNCED_FOLDERS = (
    r"(?i)/(dropbox|onedrive|google ?drive|my drive|meu drive|icloud ?drive|mobile documents|cloudstorage"
    r"|nextcloud|owncloud|pcloud ?drive|megasync)\b"
)
_SYNC_MARKERS = {".dropbox": "Dropbox", ".stfolder": "Syncthing", ".sync": "Resilio Sync"}
_SYNC_FILE_SYSTEMS = r"rclone|drivefs|onedrive|ocamlfuse|davfs|s3fs|gcsfuse"


class Trial(Struct, frozen=True):
    operation: str
    works: bool
    detail: str


class Probe(Struct, frozen=True, kw_only=True):
    exchange: str
    usable: bool
    synced_by: str | None
    exclusive_claims: bool  # among all who use it, as far as can be told from here
    trials: list[Trial]
    advice: list[str]


def probe(exchange: Exchange) -> Probe:
    folder = f".rotina-probe-{os.urandom(4).hex()}"
    try:
        trials = [_try(name, trial, exchange, folder) for name, trial in _TRIALS.items()]
    finally:
        exchange.store.remove_folder(folder)
    root = exchange.store.root
    synced_by = root and _sync_program(root)
    usable = all(trial.works for trial in trials)
    advice = []
    if not usable:
        advice.append(
            "Nothing is guaranteed here. Check the path, its drive and this user's access; "
            f"`rotina handoff init{exchange.option}` lays out what is missing."
        )
    elif synced_by:
        advice.append(
            f"This folder seems to be synced ({synced_by}). Each machine works on its own copy, so claims "
            "are exclusive on this one only: keep to one consumer for each recipient."
        )
    elif root is None:
        advice.append("Claims are exclusive among all who use this ledger.")
    else:
        advice.append(
            "Claims are exclusive among consumers on this file system. If a program syncs the folder to "
            "other machines, keep to one consumer for each recipient."
        )
    return Probe(
        exchange=str(exchange),
        usable=usable,
        synced_by=synced_by or None,
        exclusive_claims=usable and not synced_by,
        trials=trials,
        advice=advice,
    )


def _try(name: str, trial: Callable[[Exchange, str], tuple[bool, str]], exchange: Exchange, folder: str) -> Trial:
    try:
        return Trial(name, *trial(exchange, folder))
    except OSError as error:
        return Trial(name, False, cause(error))


def _list(exchange: Exchange, folder: str) -> tuple[bool, str]:
    return True, f"{len(exchange.store.tree(exchange.queue, 1))} in {exchange.queue}"


def _write(exchange: Exchange, folder: str) -> tuple[bool, str]:
    exchange.replace(f"{folder}/file", held(b"first"))
    return True, "read back as written"


def _replace(exchange: Exchange, folder: str) -> tuple[bool, str]:
    path = f"{folder}/replaced"
    exchange.replace(path, held(b"old"))
    with exchange.store.open(path) as reader:
        exchange.replace(path, held(b"new"))
        whole = reader.read() in (b"old", b"new")
    return whole, "a reader saw one whole version" if whole else "a reader saw a mixture"


def _claim(exchange: Exchange, folder: str) -> tuple[bool, str]:
    def race(racer: int) -> bool:
        return exchange.create(f"{folder}/claim", held(b"%d" % racer))

    with ThreadPoolExecutor(_RACERS) as pool:
        winners = sum(pool.map(race, range(_RACERS)))
    return winners == 1, f"{winners} of {_RACERS} racers got it"


def _publish(exchange: Exchange, folder: str) -> tuple[bool, str]:
    made = [exchange.create_folder(f"{folder}/r1", {"a": held(text)}) for text in (b"1", b"2")]
    once = made == [True, False]
    return once, "a second sender was turned away" if once else "a second sender was not turned away"


_TRIALS = {
    "list the queue": _list,
    "write and read back": _write,
    "replace a file in one step": _replace,
    "claim exclusively": _claim,
    "add a revision in one step": _publish,
}


def _sync_program(root: str) -> str | None:
    import psutil

    if named := re.search(_SYNCED_FOLDERS, root):
        return named[1]
    folder = root
    while folder != (above := os.path.dirname(folder)):
        for marker, program in _SYNC_MARKERS.items():
            # Dropbox keeps its settings under the same name in the home, which it does not sync.
            if os.path.lexists(os.path.join(folder, marker)) and folder != os.path.expanduser("~"):
                return program
        folder = above
    with contextlib.suppress(OSError):
        for mount in psutil.disk_partitions(all=True):
            if f"{root}/".startswith(f"{mount.mountpoint}/") and re.search(_SYNC_FILE_SYSTEMS, mount.fstype):
                return mount.fstype
    return None
