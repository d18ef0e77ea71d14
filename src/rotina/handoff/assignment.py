"""Lays a revision out as real folders for an action, also when the exchange is not one."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from rotina.handoff.contract import PARTS, Answer, Request
from rotina.handoff.exchange import Exchange
from rotina.handoff.folder import FolderStore
from rotina.handoff.queue import Found


class Assignment(Struct, frozen=True, kw_only=True):
    """What an action is given. The paths are real and absolute."""

    request: Request  # with its inputs' true paths and checksums
    answer: Answer | None  # for a collector
    root: str
    folder: str  # the revision's
    parts: str | None  # for a consumer: writable, and kept from one attempt to the next


@contextlib.contextmanager
def laid_out(exchange: Exchange, found: Found, scratch: str) -> Iterator[Assignment]:
    assert found.request is not None
    request = replace(found.request, inputs=list(found.inputs or found.request.inputs))
    parts = None if found.answer else f"{found.folder}/{PARTS}"
    if isinstance(exchange.store, FolderStore):
        yield _assignment(exchange.store, found, request, parts)
        with contextlib.suppress(OSError):
            os.rmdir(os.path.join(exchange.store.root, found.folder, PARTS))
        return
    # One copy for each revision, so that parts left in it by a killed run are there for the next.
    store = FolderStore(os.path.join(scratch, f"{found.id}-r{found.revision}"))
    os.makedirs(store.root, exist_ok=True)
    copy = Exchange(store)
    already = set(copy.files(parts)) if parts else set()
    for path in {*exchange.files(found.folder), *(each.path for each in found.inputs or ())} - already:
        copy.replace(path, exchange.opener(path))
    try:
        yield _assignment(store, found, request, parts)
    finally:
        # If a part cannot be stored, being too large or a link to elsewhere, the copy stays and keeps it.
        with contextlib.suppress(OSError):
            for path in copy.files(parts) if parts else ():
                exchange.replace(path, copy.opener(path))
            shutil.rmtree(store.root)


def _assignment(store: FolderStore, found: Found, request: Request, parts: str | None) -> Assignment:
    return Assignment(
        request=request,
        answer=found.answer,
        root=store.root,
        folder=os.path.join(store.root, found.folder),
        parts=parts and store.make_folder(parts),
    )
