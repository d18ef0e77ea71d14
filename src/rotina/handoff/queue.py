"""Finds the requests in a queue and reads all that a revision's folder holds. It writes nothing."""

import posixpath
import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from rotina.handoff import documents
from rotina.handoff.attempts import Attempts, read_attempts
from rotina.handoff.contract import (
    ANSWER,
    ATTEMPTS,
    INPUTS,
    PARTS,
    QUEUE,
    RECEIPT,
    REQUEST,
    USE,
    USE_ATTEMPTS,
    Answer,
    Input,
    Request,
    Standing,
    fold,
)
from rotina.handoff.exchange import Exchange, cause, unreadable
from rotina.handoff.store import Tree
from rotina.model.errors import InvalidError, NotFoundError, RunError, did_you_mean

_REVISION = r"[rR]0*([1-9][0-9]{0,5})"
# What sync programs, browsers and Notepad make of a name: `pedido (1).json`, `retorno.json.txt`.
_COPY = r"(pedido|recebimento|retorno)([\W_].*)?\.json(\.txt)?"
_QUEUE_ADVICE = {
    "not found": "Check the path and that its drive is mounted, or lay it out with `rotina handoff init`.",
    "permission denied": "Give this user access to it.",
}


class Survey(Struct, frozen=True):
    open: list[str]
    closed: list[str]
    revised: list[str]  # those of the closed that have earlier revisions


class Found(Struct, frozen=True, kw_only=True):
    """One revision. Revision 0 stands for something in the queue that has no revision folder to read."""

    id: str
    revision: int
    folder: str
    attempts: Attempts
    uses: Attempts
    origin: str | None = None
    recipient: str | None = None
    request: Request | None = None
    answer: Answer | None = None
    answer_path: str | None = None  # set even if the file cannot be read
    use_path: str | None = None
    faults: tuple[str, ...] = ()
    inputs: tuple[Input, ...] | None = None  # as they really are, once `check_inputs` has looked

    @property
    def request_digest(self) -> str | None:
        return documents.digest(documents.to_data(self.request)) if self.request else None

    @property
    def inputs_digest(self) -> str:
        return documents.digest([each.sha256 for each in self.inputs or ()])


def survey(exchange: Exchange) -> Survey:
    """Sorts requests by their folders' listings alone, so that closed ones cost next to nothing."""
    try:
        queue = exchange.store.tree(exchange.queue, 3)
    except OSError as error:
        advice = _QUEUE_ADVICE.get(cause(error), "Check its drive or connection.")
        raise RunError("queue", f"{unreadable(f'{exchange}/{exchange.queue}', error)} {advice}") from None
    result = Survey([], [], [])
    for name, content in queue.items():
        if _is_request(name, content):
            if isinstance(content, dict) and _is_closed(content):
                result.closed.append(name)
                result.revised.extend([name] if len(content) > 1 else ())
            else:
                result.open.append(name)
    result.open.sort(key=in_order)
    return result


def in_order(name: str) -> list[str]:
    """PED-9 comes before PED-10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"([0-9]+)", name)]


def find_id(exchange: Exchange, typed: str) -> str:
    names = exchange.store.tree(exchange.queue, 1)
    if name := typed if typed in names else next((n for n in names if fold(n) == fold(typed)), None):
        return name
    raise NotFoundError(
        f"There is no request '{typed}' in {exchange}.{did_you_mean(typed, names)} See `rotina handoff list`."
    )


def is_reserved(name: str) -> bool:
    """Whether a file so named, in a revision's folder, would be taken for one of the format's own."""
    return fold(name) in (USE, ATTEMPTS, USE_ATTEMPTS, INPUTS, PARTS) or bool(re.fullmatch(_COPY, fold(name)))


def revisions(names: Iterable[str]) -> dict[int, str]:
    """The revision folders among these names, oldest first."""
    matches = (re.fullmatch(_REVISION, name) for name in names)
    return dict(sorted((int(match[1]), match[0]) for match in matches if match))


def look(exchange: Exchange, request_id: str, revision: int | None = None) -> Found:
    """A revision, by default the latest. Whatever is wrong with it is among its `faults`."""
    above = f"{exchange.queue}/{request_id}"
    try:
        siblings = exchange.store.tree(above, 2)
        numbered = revisions(siblings)
        if revision is not None and revision not in numbered:
            raise NotFoundError(f"{request_id} has no revision {revision}. See `rotina handoff show {request_id}`.")
        number = revision or max(numbered, default=0)
        names = siblings[numbered[number]] if number else None
        if not isinstance(names, dict):
            raise names or NotADirectoryError
        found = _read(exchange, request_id, number, f"{above}/{numbered[number]}", names)
    except NotADirectoryError:
        return _unplaced(request_id, f"{above} is not laid out as a request. Use {QUEUE}/ID/r1/{REQUEST}.")
    except OSError as error:
        return _unplaced(request_id, unreadable(above, error))
    twins = [n for n in siblings if n != numbered[number] and re.match(rf"[rR]0*{number}(?![0-9])", n)]
    return replace(found, faults=(*found.faults, *(_conflict(above, n, numbered[number]) for n in twins)))


def check_inputs(exchange: Exchange, found: Found) -> Found:
    """Finds each input and compares it with its checksum. Apart from `look`, as inputs can be large."""
    inputs, faults = [], []
    for each in found.request.inputs if found.request else ():
        try:
            inputs.append(check_file(exchange, each, ("", found.folder)))
        except InvalidError as error:
            faults.append(f"The input {error}")
    return replace(found, inputs=tuple(inputs), faults=(*found.faults, *faults))


def check_file(exchange: Exchange, named: Input, folders: Iterable[str]) -> Input:
    """The file with its real path and checksum, from the first of the folders that has it."""
    typed = posixpath.normpath(named.path.replace("\\", "/"))
    if re.match(r"/|\.\.(/|$)|[A-Za-z]+:/|~/", typed):
        raise InvalidError(f"{named.path} is outside the exchange. Copy it in and give its path from there.")
    try:
        for folder in folders:
            if there := _sum_up(exchange, posixpath.join(folder, typed)):
                break
        else:
            raise InvalidError(f"{named.path} is missing. Put it in the exchange, or wait for it to sync.")
    except OSError as error:
        raise InvalidError(f"{named.path} cannot be read: {cause(error)}.") from None
    path, sha256 = there
    if named.sha256 and named.sha256.lower() != sha256:
        raise InvalidError(
            f"{named.path} has changed, or is half synced: its sha256 is not the one that was given. "
            "Put it back, or send a new revision."
        )
    return replace(named, path=path, sha256=sha256)


def _sum_up(exchange: Exchange, path: str) -> tuple[str, str] | None:
    try:
        return path, exchange.sha256(path)
    except (FileNotFoundError, NotADirectoryError):
        real = exchange.locate(path)
        return (real, exchange.sha256(real)) if real else None


def _is_request(name: str, content: Tree | OSError | None) -> bool:
    """Anything that someone may have meant as one. A folder with only drafts is about to become one."""
    if name.startswith("."):
        return False
    if content is None:
        return fold(name).endswith(".json")
    return isinstance(content, OSError) or "r1" in content or any(each[0] != "." for each in content)


def _is_closed(content: Tree) -> bool:
    latest = "r1" if len(content) == 1 and "r1" in content else next(reversed(revisions(content).values()), "")
    names = content.get(latest)
    return isinstance(names, dict) and (USE in names or USE in map(fold, names))


def _unplaced(request_id: str, fault: str) -> Found:
    nowhere = Attempts(request=request_id, revision=0, folder="")
    return Found(id=request_id, revision=0, folder="", attempts=nowhere, uses=nowhere, faults=(fault,))


def _read(exchange: Exchange, request_id: str, revision: int, folder: str, names: Tree) -> Found:
    spelled = {fold(name): name for name in names} | {name: name for name in names}
    path = {name: f"{folder}/{spelled.get(name, name)}" for name in (REQUEST, RECEIPT, ANSWER, USE)}
    faults: list[str] = []
    where = Attempts(request=request_id, revision=revision, folder=f"{folder}/{ATTEMPTS}")
    uses = replace(where, folder=f"{folder}/{USE_ATTEMPTS}")
    # An attempt is settled after its answer is written, so reading in this order never misses the answer.
    attempts = read_attempts(exchange, replace(where, mirror_path=path[RECEIPT]))
    uses = read_attempts(exchange, uses) if USE_ATTEMPTS in names else uses
    answer, answered = None, True
    try:
        answer = exchange.load(Answer, path[ANSWER])
        answered = answer is not None
        faults += _answer_faults(exchange, answer, folder) if answer else ()
    except InvalidError as error:
        faults.append(str(error))
    request = None
    try:
        request = exchange.load(Request, path[REQUEST])
        faults += _request_faults(request, request_id, revision, path[REQUEST])
    except InvalidError as error:
        faults.append(str(error))
    own = {posixpath.basename(each) for each in path.values()} | {answer and answer.file}
    own |= {posixpath.basename(each.path) for each in request.inputs} if request else set()
    for name in sorted(names.keys() - own):
        if copy := re.fullmatch(_COPY, fold(name)):
            faults.append(_conflict(folder, name, f"{copy[1]}.json"))
    return Found(
        id=request_id,
        revision=revision,
        folder=folder,
        attempts=attempts,
        uses=uses,
        origin=request.origin if request else _salvage(exchange, path[REQUEST], "origem"),
        recipient=request.recipient if request else _salvage(exchange, path[REQUEST], "destinat[aá]rio"),
        request=request,
        answer=answer,
        answer_path=path[ANSWER] if answered else None,
        use_path=path[USE] if USE in spelled else None,
        faults=tuple(faults),
    )


def _request_faults(request: Request | None, request_id: str, revision: int, path: str) -> Iterable[str]:
    if request is None:
        yield f"{path} is missing. If it is still being synced, wait; if not, write it."
        return
    if (fold(request.id), request.revision) != (fold(request_id), revision):
        yield f"{path} says it is {request.id} r{request.revision}. Make id and revisao match the folder."
    here = f"{QUEUE}/{request_id}/r{revision}/{ANSWER}"
    pointed = posixpath.normpath(request.answer_path.replace("\\", "/") or ANSWER)
    if fold(pointed) not in (ANSWER, fold(here), fold(posixpath.join(posixpath.dirname(path), ANSWER))):
        yield f"{path}: retorno points elsewhere, to {request.answer_path}. Make it {here}."
    if revision > 1 and not request.changes:
        yield f"{path} has no mudancas. Say what changed since the earlier revision."
    if revision > 1 and request.invalidates is None:
        yield f"{path} has no invalida_anterior. Say whether the earlier answer is void: true or false."


def _answer_faults(exchange: Exchange, answer: Answer, folder: str) -> Iterable[str]:
    if answer.standing is Standing.AVAILABLE and answer.result is None:
        yield f"{folder}/{ANSWER} has no resultado. Fill that in."
    if answer.file is not None:
        try:
            check_file(exchange, Input(path=answer.file, sha256=documents.words(answer.result.get("sha256"))), [folder])
        except InvalidError as error:
            yield f"The result file {error}"


def _conflict(folder: str, name: str, original: str) -> str:
    return f"{folder}/{name} looks like a conflicting copy of {original}. Keep one of them, as {original}."


def _salvage(exchange: Exchange, path: str, key: str) -> str | None:
    """Whose a broken request is, if that much can be made out, so that it troubles nobody else."""
    try:
        match = re.search(
            rf'"{key}"\s*:\s*("[^"\n]{{1,200}}")', documents.decode(path, exchange.read(path) or b""), re.I
        )
        return (str(documents.parse(path, match[1])).strip() or None) if match else None
    except (OSError, InvalidError):
        return None
