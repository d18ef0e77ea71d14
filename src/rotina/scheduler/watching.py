"""Tells of changes under a folder. Notifications are quick, and sweeps find what they miss."""

import os
import threading
import time
from collections.abc import Callable, Iterator

QUIET = 50  # changes are told once none has come for this many milliseconds
SWEEP_SECONDS = 60.0
UNWATCHED_SECONDS = 5.0

_LONGEST_BURST = 1000
_BETWEEN_CHECKS = 200
_SWEEPS_SHARE = 1 / 50  # of the time, however large the folder

# The paths that changed, or None if anything may have.
Changes = set[str] | None


def changes_under(
    folder: str,
    stopped: threading.Event,
    *,
    recursive: bool = True,
    quiet: int = QUIET,
    on_trouble: Callable[[str], None] = lambda _: None,
) -> Iterator[Changes]:
    """Until `stopped`. It begins with None, and gives an empty set a few times a second while nothing happens.

    The folder need not exist, and may be replaced. `on_trouble` hears why the system will not watch it.
    """
    while not stopped.is_set():
        place = _nearest(folder)
        try:
            yield from _notified(folder, place, stopped, recursive, quiet)
        except (OSError, RuntimeError) as error:
            # Neither what goes away while the watch is being set, nor a name that is not UTF-8, is any trouble.
            is_passing = (
                isinstance(error, FileNotFoundError) or "decode path" in str(error) or _nearest(folder) != place
            )
            if is_passing:
                yield None
                stopped.wait(_BETWEEN_CHECKS / 1000)
            else:
                on_trouble(str(error))
                yield from _unnotified(stopped)


def _unnotified(stopped: threading.Event) -> Iterator[Changes]:
    """Sweeps for a while. Trying to watch more often would keep taking the watches that other programs need."""
    for _ in range(round(SWEEP_SECONDS / UNWATCHED_SECONDS)):
        began = time.monotonic()
        yield None
        if stopped.wait(max(UNWATCHED_SECONDS, (time.monotonic() - began) * 10)):
            return


def _notified(
    folder: str, place: tuple[str, int, int], stopped: threading.Event, recursive: bool, quiet: int
) -> Iterator[Changes]:
    """Ends when another folder is to be watched."""
    import watchfiles

    is_there, sweep_at = place[0] == folder, 0.0
    for changes in watchfiles.watch(
        place[0],
        watch_filter=None,
        debounce=_LONGEST_BURST,
        step=quiet,
        stop_event=stopped,
        rust_timeout=_BETWEEN_CHECKS,
        yield_on_timeout=True,
        recursive=recursive and is_there,
        ignore_permission_denied=False,  # or it would hide every error, the inotify limit too
    ):
        paths = {path for _, path in changes}
        # A folder that is removed and made again may get the same number, but the watch has gone.
        if _nearest(folder) != place or (watchfiles.Change.deleted, place[0]) in changes:
            return
        began = time.monotonic()
        if began < sweep_at:
            yield paths if is_there else set()
        else:
            yield None
            sweep_at = began + max(SWEEP_SECONDS, (time.monotonic() - began) / _SWEEPS_SHARE)


def _nearest(folder: str) -> tuple[str, int, int]:
    """The folder, or else its nearest parent that exists, with what tells it from one that takes its place."""
    while True:
        try:
            status = os.stat(f"{folder}/.")
        except OSError:
            folder = os.path.dirname(folder)
        else:
            return folder, status.st_dev, status.st_ino
