"""Who is to hear of an inbox item."""

import os
import shutil
import sys
from collections.abc import Mapping

from rotina.config import Config
from rotina.ledger import hosts, outbox, tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.instants import SECOND
from rotina.model.masking import mask_address
from rotina.model.text import digest

# In a team, a machine whose config.toml names no address lets the others look first.
_OTHERS_FIRST = 15 * SECOND


def label(target: str) -> str:
    """Tells targets apart and gives none away."""
    if target.startswith(outbox.DESKTOP):
        return target.removesuffix("@local")
    return f"{mask_address(target) if '://' in target else '***'}#{digest(target)[:4]}"


def desktop_program(environment: Mapping[str, str]) -> str | None:
    path = environment.get("PATH", os.defpath)
    if sys.platform == "darwin":
        return shutil.which("osascript", path=path)
    runtime = environment.get("XDG_RUNTIME_DIR")
    has_bus = environment.get("DBUS_SESSION_BUS_ADDRESS") or (runtime and os.path.exists(f"{runtime}/bus"))
    return shutil.which("notify-send", path=path) if has_bus else None


class Audience:
    def __init__(self, config: Config, environment: Mapping[str, str], host: str) -> None:
        self.urls = [url.strip() for url in config.notify_urls if url.strip()]
        self.desktop = outbox.desktop_of(host) if config.desktop and desktop_program(environment) else None

    def of(self, task: StoredTask | None) -> list[str]:
        """Those that this machine can reach."""
        own = task.definition.options.notify if task and task.is_sound else ()
        return list(dict.fromkeys(filter(None, [*self.urls, *own, self.desktop])))


def address_news(db: Database, audience: Audience, now: int) -> None:
    """Give new items their targets. An item with none leaves the outbox."""
    own_desktop = outbox.desktop_of(db.host)
    if db.is_shared and not audience.desktop and outbox.waits_for(db, own_desktop):
        with db.write():
            outbox.withdraw(db, own_desktop)
    if not _ripe(db, audience, now):
        return
    with db.write():
        for news in _ripe(db, audience, now):
            task = tasks.get(db, news.task_id) if news.task_id else None
            targets = audience.of(task)
            if task and task.route.startswith("host:") and task.route != tasks.host_route(db.host):
                its_desktop = outbox.desktop_of(task.route.removeprefix("host:"))
                targets = [*(target for target in targets if target != own_desktop), its_desktop]
            outbox.address(db, news, targets, now)


def _ripe(db: Database, audience: Audience, now: int) -> list[outbox.Unaddressed]:
    found = outbox.unaddressed(db)
    if found and not audience.urls and any(host.name != db.host and host.is_ticking(now) for host in hosts.every(db)):
        return [news for news in found if not 0 <= now - news.created_at < _OTHERS_FIRST]
    return found
