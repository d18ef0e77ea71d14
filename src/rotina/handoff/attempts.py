"""Who has tried a revision, and the exclusive claim by which the next one may."""

import contextlib
import os
import re
from datetime import UTC

from msgspec import Struct
from msgspec.structs import replace

from rotina.handoff.contract import Progress, Receipt
from rotina.handoff.documents import encode
from rotina.handoff.exchange import Exchange, ReadBackError, held
from rotina.model.errors import InvalidError
from rotina.model.instants import iso


class Attempts(Struct, frozen=True, kw_only=True):
    """The numbered files of one folder, as they stood when they were read."""

    request: str
    revision: int
    folder: str
    mirror_path: str | None = None
    numbered: dict[int, Receipt] = {}
    mirror: Receipt | None = None
    mirror_fault: str | None = None

    @property
    def outsider(self) -> Receipt | None:
        """A receipt by someone who keeps no numbered attempts, such as a person."""
        mirror = self.mirror
        if mirror is None or any(_mirrors(mirror, attempt) for attempt in self.numbered.values()):
            return None
        return mirror

    @property
    def history(self) -> list[Receipt]:
        return [*self.numbered.values(), *filter(None, [self.outsider])]

    @property
    def newest(self) -> Receipt | None:
        return next(reversed(self.history), None)

    @property
    def since_release(self) -> list[Receipt]:
        history = self.history
        return history[max((n + 1 for n, each in enumerate(history) if each.released), default=0) :]

    @property
    def current(self) -> Receipt | None:
        """The attempt that holds the revision. Noting an impediment takes nobody's place."""
        worked = (each for each in reversed(self.since_release) if each.progress is not Progress.IMPEDED)
        return next(worked, None)

    @property
    def failures(self) -> int:
        return sum(each.progress is Progress.FAILED and not each.spared for each in self.since_release)

    def number_of(self, attempt: Receipt | None) -> int | None:
        return next((number for number, each in self.numbered.items() if each is attempt), None)

    def blank(self, progress: Progress, attempt: str, by: str | None, now: int) -> Receipt:
        return Receipt(
            request=self.request,
            revision=self.revision,
            attempt=attempt,
            at=iso(now),
            progress=progress,
            by=by,
        )


def attempt_id(prefix: str, now: int) -> str:
    """Unique among machines, and in order of time."""
    return f"{prefix}-{re.sub(r'[-:.]', '', iso(now, UTC)[:23])}Z-{os.urandom(3).hex()}"


def read_attempts(exchange: Exchange, where: Attempts) -> Attempts:
    # The mirror is written last, so it is read first: then it never seems to be ahead of the attempts.
    mirror = fault = None
    try:
        mirror = exchange.load(Receipt, where.mirror_path) if where.mirror_path else None
    except InvalidError as error:
        fault = str(error)
    numbered = {number: _read_attempt(exchange, where, number) for number in _numbers(exchange, where)}
    return replace(where, numbered=numbered, mirror=mirror, mirror_fault=fault)


def add(exchange: Exchange, seen: Attempts, attempt: Receipt) -> int | None:
    """Record the next attempt and give its number, or None if someone has done so since `seen` was read."""
    number = max(seen.numbered, default=0)
    # An outsider's receipt is about to be written over, so it takes its place among the numbered ones.
    for each in filter(None, [seen.outsider, attempt]):
        number += 1
        with contextlib.suppress(ReadBackError):
            if exchange.create(_path(seen, number), held(encode(each))):
                continue
        return None
    mirror(exchange, seen)
    return number


def settle(exchange: Exchange, seen: Attempts, number: int, attempt: Receipt) -> None:
    # Whoever finds an answer or a dead attempt may be settling it too, in the same way.
    with contextlib.suppress(ReadBackError):
        exchange.replace(_path(seen, number), held(encode(attempt)))
    mirror(exchange, seen)


def mirror(exchange: Exchange, where: Attempts) -> None:
    """Copy the newest attempt until it stays the newest, so that a slow writer leaves nothing stale."""
    if where.mirror_path is None:
        return
    written = None
    while (newest := exchange.read(_path(where, max(_numbers(exchange, where), default=0)))) != written:
        if newest is None:
            return
        with contextlib.suppress(ReadBackError):
            exchange.replace(where.mirror_path, held(newest))
        written = newest


def _mirrors(mirror: Receipt, attempt: Receipt) -> bool:
    """Whether it shows this attempt, as it is or as it was before it was settled."""
    if attempt.request_digest is None:
        return mirror == attempt
    return mirror.attempt == attempt.attempt and mirror.progress in (attempt.progress, Progress.WORKING)


def _numbers(exchange: Exchange, where: Attempts) -> list[int]:
    names = exchange.tree(where.folder)
    return sorted(int(name[:-5]) for name in names if re.fullmatch(r"[1-9][0-9]{0,8}\.json", name))


def _path(where: Attempts, number: int) -> str:
    return f"{where.folder}/{number}.json"


def _read_attempt(exchange: Exchange, where: Attempts, number: int) -> Receipt:
    path = _path(where, number)
    try:
        if attempt := exchange.load(Receipt, path):
            return attempt
        fault = f"{path} has gone."
    except InvalidError as error:
        fault = str(error)
    return Receipt(request=where.request, revision=where.revision, progress=Progress.INDETERMINATE, reason=fault)
