"""The healthchecks.io pinging protocol."""

import base64
import uuid
from urllib.parse import SplitResult, quote, unquote, urlsplit

from rotina.ledger.outbox import Signal
from rotina.model.errors import InvalidError
from rotina.model.records import Run
from rotina.oversight.notify.sending import UndeliveredError
from rotina.oversight.notify.targets import label

_SUFFIXES = {"start": "/start", "success": "", "fail": "/fail"}
_SECONDS_OF_SILENCE = 10
# The service answers 200 to these too, and ignores the ping.
_IGNORED = ("OK (not found)", "OK (rate limited)")


def check_ping(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise InvalidError(f"{label(url)} has no usable host or port. Copy the check's ping URL again.")


def ping(url: str, signal: Signal, run: Run) -> None:
    """The body says how the run ended and holds none of its output, which is not for an outside service."""
    import urllib.request

    parts = check_ping(url)
    run_id = uuid.uuid5(uuid.NAMESPACE_URL, f"rotina:{run.task}/{run.id}/{run.queued_at.timestamp()}")
    address = parts._replace(
        netloc=parts.netloc.rpartition("@")[2],
        path=quote(parts.path.rstrip("/"), safe="/%:@+=,") + _SUFFIXES[signal],
        query="&".join(filter(None, (parts.query, f"rid={run_id}"))),
        fragment="",
    )
    news = "started" if signal == "start" else f"{run.state} ({run.reason})" if run.reason else run.state
    headers = {"Content-Type": "text/plain; charset=utf-8", "User-Agent": "Rotina"}
    request = urllib.request.Request(address.geturl(), f"Run {run.id} of {run.task}: {news}".encode(), headers)
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login).decode()}")
    with urllib.request.urlopen(request, timeout=_SECONDS_OF_SILENCE) as response:
        answer = response.read(100).decode(errors="replace").strip()
    if answer in _IGNORED:
        raise UndeliveredError(f"The ping was ignored: {answer}.")
