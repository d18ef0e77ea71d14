"""What a home keeps of its team: its name in the ledger, and what its worker was last started with.

The home is private and hidden from sandboxes, so the URL need not be in any run's or service's environment.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from rotina.home import Home
from rotina.model.errors import LedgerError
from rotina.model.limits import read_text

NEEDS_EXTRA = "A shared ledger needs Rotina's team extra. In Rotina's folder, run `pip install '.[team]'`."


class Membership(Struct, frozen=True):
    url: str
    labels: Sequence[str] = ()


def recall(home: Home) -> Membership:
    try:
        return msgspec.json.decode(read_text(home.team_file), type=Membership)
    except msgspec.DecodeError:
        raise LedgerError(
            f"{home.team_file} is damaged. Delete it, then run `rotina worker` with ROTINA_DATABASE_URL set."
        ) from None


def remember(home: Home, membership: Membership) -> None:
    with _drafted(home.team_file, msgspec.json.encode(membership)) as draft:
        os.replace(draft, home.team_file)


def host_name(home: Home) -> str:
    """Made once, since a machine may be renamed, and may have several homes."""
    if not os.path.exists(home.host_file):
        machine = re.sub(r"[^a-z0-9-]", "", os.uname().nodename.partition(".")[0].lower())[:24] or "host"
        name = f"{machine}-{os.urandom(3).hex()}\n"
        with _drafted(home.host_file, name.encode()) as draft, contextlib.suppress(FileExistsError):
            os.link(draft, home.host_file)
    name = read_text(home.host_file).strip()
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise LedgerError(f"{home.host_file} should hold this home's name in the team, as `rotina status` shows it.")
    return name


@contextlib.contextmanager
def _drafted(path: str, content: bytes) -> Iterator[str]:
    draft = f"{path}.{os.urandom(4).hex()}.new"
    try:
        with open(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
