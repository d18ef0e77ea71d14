"""A request as one zip file that a person carries to another exchange, and carries back with its answer."""

import contextlib
import os
import posixpath
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator

from rotina.handoff import attempts, documents
from rotina.handoff.contract import (
    ANSWER,
    ATTEMPTS,
    PARTS,
    POLLS,
    QUEUE,
    RECEIPT,
    REQUEST,
    USE,
    USE_ATTEMPTS,
    Progress,
    Receipt,
    fold,
    keyword,
)
from rotina.handoff.exchange import Exchange, cause, sha256
from rotina.handoff.folder import FolderStore
from rotina.handoff.queue import check_inputs, look, revisions
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.limits import MEGABYTE

MAX_PACK_BYTES = 1024 * MEGABYTE
MAX_PACK_FILES = 10_000

_CHANGES_WITH_TIME = rf"[^/]+/[^/]+/[^/]+/({RECEIPT}|({ATTEMPTS}|{USE_ATTEMPTS}|{PARTS})/.+)"
_DESKTOP_LITTER = r"__MACOSX/.*|(.*/)?(\.DS_Store|desktop\.ini|Thumbs\.db)"
# Each of these tells a poll that what it speaks of is there, so it is written after that.
_LAST = (REQUEST, ANSWER, ATTEMPTS, RECEIPT, USE_ATTEMPTS, USE)


def pack(exchange: Exchange, request_id: str, target: str) -> list[str]:
    """Every revision with its inputs, under the paths that they have in the exchange."""
    if os.path.lexists(target) and not zipfile.is_zipfile(target):
        raise RefusedError(f"{target} exists and is not a pack. Name another file with --output.")
    paths = sorted(_belonging_to(exchange, request_id))
    with tempfile.TemporaryFile() as draft:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                with exchange.store.open(path) as source, archive.open(path, "w", force_zip64=True) as member:
                    shutil.copyfileobj(source, member)
            _check_limits(request_id, archive.infolist())
        draft.seek(0)
        try:
            FolderStore(os.path.dirname(target)).replace(os.path.basename(target), draft)
        except OSError as error:
            raise RefusedError(f"Cannot write {target}: {cause(error)}.") from None
    return paths


def unpack(exchange: Exchange, path: str) -> tuple[list[str], list[str]]:
    """Gives the ids and the files that were new. An archive that contradicts the exchange writes none."""
    with _extracted(path, exchange.queue) as carried:
        ids = sorted(name for name, content in carried.tree(carried.queue).items() if content is not None)
        if not ids:
            raise InvalidError(f"{path} holds no {QUEUE}/ID folder. Make it with `rotina handoff pack`.")
        wanted = {each for request_id in ids for each in _belonging_to(carried, request_id)}
        if strays := [each for each in carried.files("") if each not in wanted and not _is_poll(each)]:
            raise InvalidError(f"{path} holds {strays[0]}, which belongs to none of its requests. Take it out.")
        if hidden := [each for each in wanted if re.match(rf"(?!{carried.queue}/)(.*/)?\.", each)]:
            raise InvalidError(f"{path} holds the hidden file {hidden[0]} as an input. Give it a plain name.")
        news = sorted((each for each in wanted if _is_news(exchange, carried, each)), key=_writing_order)
        _write(exchange, carried, news)
        for request_id in ids:
            found = look(exchange, request_id)
            if found.attempts.outsider is None and found.attempts.mirror != found.attempts.newest:
                attempts.mirror(exchange, found.attempts)
        return ids, news


def _belonging_to(exchange: Exchange, request_id: str) -> set[str]:
    folder = f"{exchange.queue}/{request_id}"
    paths = set(exchange.files(folder))
    for revision in revisions(exchange.tree(folder)):
        paths |= {each.path for each in check_inputs(exchange, look(exchange, request_id, revision)).inputs or ()}
    return paths


def _is_poll(path: str) -> bool:
    return keyword(path.partition("/")[0]) == keyword(POLLS)


@contextlib.contextmanager
def _extracted(path: str, queue: str) -> Iterator[Exchange]:
    """The archive as an exchange of its own, in which it can be judged before anything is touched."""
    with tempfile.TemporaryDirectory(prefix="rotina-") as folder:
        store = FolderStore(folder)
        try:
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.infolist() if not re.fullmatch(_DESKTOP_LITTER, m.filename)]
                _check_limits(path, members)
                for member in members:
                    name = _safe_name(path, member)
                    if not member.is_dir():
                        with archive.open(member) as content:
                            if not store.create(name, content):
                                raise InvalidError(f"{path} holds {name} twice. Pack it again.")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise InvalidError(f"{path} is not a whole, plain zip file ({error}). Pack it again.") from None
        except OSError as error:
            raise InvalidError(f"Cannot unpack {path}: {error.strerror or error}.") from None
        # File managers put what they compress into a folder of the archive's name.
        names = os.listdir(folder)
        wrapped = len(names) == 1 and fold(names[0]) != fold(QUEUE) and os.path.isdir(f"{folder}/{names[0]}")
        root = f"{folder}/{names[0]}" if wrapped else folder
        with contextlib.suppress(FileNotFoundError):
            os.rename(f"{root}/{Exchange(FolderStore(root)).queue}", f"{root}/{queue}")
        yield Exchange(FolderStore(root))


def _check_limits(what: str, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_PACK_FILES or sum(member.file_size for member in members) > MAX_PACK_BYTES:
        raise InvalidError(
            f"{what} is over the limit of {MAX_PACK_FILES} files and {MAX_PACK_BYTES // MEGABYTE} MB for a "
            "pack. Use a shared folder."
        )


def _safe_name(archive: str, member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/")
    if re.match(r"/|[A-Za-z]:", name) or ".." in name.split("/") or stat.S_ISLNK(member.external_attr >> 16):
        raise InvalidError(f"{archive} holds {name!r}, which could lead outside the exchange. Nothing was unpacked.")
    return posixpath.normpath(name)


def _is_news(exchange: Exchange, carried: Exchange, path: str) -> bool:
    try:
        if exchange.sha256(path) == sha256(carried.opener(path)):
            return False
    except FileNotFoundError:
        return True
    if re.fullmatch(_CHANGES_WITH_TIME, fold(path)):
        return _is_further_on(exchange, carried, path)
    if posixpath.basename(fold(path)) in (REQUEST, ANSWER) and _same_content(exchange, carried, path):
        return False
    raise RefusedError(
        f"{path} in the archive differs from the one in {exchange}, so nothing was unpacked. Send a change "
        "as a new revision, or another request under an id of its own."
    )


def _same_content(exchange: Exchange, carried: Exchange, path: str) -> bool:
    try:
        ours, theirs = (documents.decode(path, side.read(path) or b"") for side in (exchange, carried))
        return bool(documents.parse(path, ours) == documents.parse(path, theirs))
    except InvalidError:
        return False


def _is_further_on(exchange: Exchange, carried: Exchange, path: str) -> bool:
    """An old archive, unpacked again, must not turn an attempt back."""
    try:
        ours, theirs = exchange.load(Receipt, path), carried.load(Receipt, path)
    except InvalidError:
        return False
    if ours is None or theirs is None:
        return False
    if ours.attempt == theirs.attempt:
        return ours.progress is Progress.WORKING
    later = (documents.instant_of(theirs.at) or 0) > (documents.instant_of(ours.at) or 0)
    return later and posixpath.basename(fold(path)) == RECEIPT


def _writing_order(path: str) -> tuple[int, str]:
    within_revision = fold(path).split("/")[3:4]
    return next((n + 1 for n, name in enumerate(_LAST) if [name] == within_revision), 0), path


def _write(exchange: Exchange, carried: Exchange, paths: list[str]) -> None:
    """A revision that is new here appears all at once, after any inputs that lie outside it."""
    by_revision: dict[str, list[str]] = {}
    for path in paths:
        names = path.split("/")
        in_revision = names[0] == carried.queue and len(names) > 3
        by_revision.setdefault("/".join(names[:3]) if in_revision else "", []).append(path)
    for folder, members in sorted(by_revision.items()):
        files = {path.removeprefix(f"{folder}/"): carried.opener(path) for path in members}
        if not folder or exchange.tree(folder) or not exchange.create_folder(folder, files):
            for path in members:
                exchange.replace(path, carried.opener(path))
