"""Sends one message to one target, within a time limit."""

import functools
import html
import queue
import re
import subprocess
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote

from msgspec import Struct

from rotina.ledger import outbox
from rotina.model.errors import InvalidError
from rotina.model.masking import Secrets
from rotina.model.text import shorten, storable
from rotina.oversight.notify.targets import desktop_program, label

if TYPE_CHECKING:
    from apprise import Apprise

PATIENCE_SECONDS = 30
_LONGEST_BODY = 4000
_LONGEST_ON_DESKTOP = 400
_LONGEST_ERROR = 400
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


class Message(Struct, frozen=True):
    title: str
    body: str
    tone: Literal["info", "warning", "failure"] = "info"


class UndeliveredError(Exception):
    pass


class Failure(Struct, frozen=True):
    text: str  # with no part of the target in it
    is_final: bool = False


class Dispatch:
    """Tries under way, each in a thread, so that a receiver that hangs keeps no other waiting."""

    def __init__(self) -> None:
        self.ended: queue.SimpleQueue[tuple[str, Failure | None]] = queue.SimpleQueue()

    def begin(self, target: str, send: Callable[[], None]) -> None:
        """Exactly one result reaches `ended`."""
        first = threading.Lock()

        def end(failure: Failure | None) -> None:
            if first.acquire(blocking=False):
                limit.cancel()
                self.ended.put((target, failure))

        limit = threading.Timer(PATIENCE_SECONDS, end, [Failure(f"No answer within {PATIENCE_SECONDS} seconds.")])
        for thread in (limit, threading.Thread(target=lambda: end(_attempt(target, send)))):
            thread.daemon = True
            thread.start()


def _attempt(target: str, send: Callable[[], None]) -> Failure | None:
    try:
        send()
    except InvalidError as error:
        return Failure(str(error), is_final=True)
    except Exception as error:  # whatever a receiver or a library does is this try's failure, and no more
        parts = [] if target.startswith(outbox.DESKTOP) else re.split(r"[/:@?&=#]", target.partition("://")[2])
        secrets = Secrets(each for part in parts for each in (part, unquote(part)) if len(each) > 3)
        return Failure(storable(secrets.mask(str(error) or repr(error)))[:_LONGEST_ERROR])
    return None


def send_to_all(messages: Mapping[str, Message], environment: Mapping[str, str]) -> dict[str, Failure | None]:
    """By target, all at once, and with no outbox."""
    dispatch = Dispatch()
    for target, message in messages.items():
        dispatch.begin(target, functools.partial(send, message, target, environment))
    return dict(dispatch.ended.get() for _ in messages)


def send(message: Message, target: str, environment: Mapping[str, str]) -> None:
    title = " ".join(_without_controls(message.title).split())
    body = _without_controls(message.body)
    if target.startswith(outbox.DESKTOP):
        _show(title, shorten(body, _LONGEST_ON_DESKTOP), environment)
        return
    # Declared as text, it is escaped for the services that take HTML or Markdown.
    result = _notifier(target).notify(shorten(body, _LONGEST_BODY), title, message.tone, body_format="text")
    if not result:
        raise UndeliveredError(" ".join(entry.message for entry in result.logs()) or "The receiver did not take it.")


@functools.lru_cache(maxsize=256)
def check_url(url: str) -> None:
    _notifier(url)


def _notifier(url: str) -> "Apprise":
    import apprise

    # Its own time limit would keep the process alive for a receiver that hangs.
    asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
    asset.app_id = asset.app_desc = "Rotina"
    notifier = apprise.Apprise(asset=asset)
    if not notifier.add(url):
        raise InvalidError(
            f"Apprise cannot use {label(url)}: it knows no such service, a part of the URL is missing, or the "
            "service needs another Python package. Compare it with that service's form in Apprise's documentation."
        )
    return notifier


def _show(title: str, body: str, environment: Mapping[str, str]) -> None:
    program = desktop_program(environment)
    if program is None:
        raise UndeliveredError("There is no desktop session, or no notify-send.")
    if program.endswith("osascript"):
        arguments = [*(word for line in _APPLESCRIPT for word in ("-e", line)), title, body]
    else:
        # notify-send reads backslash escapes in the body, and the desktop then reads it as markup.
        arguments = ["--app-name=Rotina", "--", title, html.escape(body, quote=False).replace("\\", "\\\\")]
    try:
        shown = subprocess.run(
            [program, *arguments], env=environment, input=b"", capture_output=True, timeout=PATIENCE_SECONDS / 3
        )
    except subprocess.TimeoutExpired:
        raise UndeliveredError(f"{program} did not answer.") from None
    if shown.returncode:
        raise UndeliveredError(f"{program} failed: {shown.stderr.decode(errors='replace').strip()}")


def _without_controls(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", storable(text).replace("\r\n", "\n"))
