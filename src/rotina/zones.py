"""Time zones by their IANA names: the computer's own, and those that people type."""

import os
import re
from zoneinfo import ZoneInfo, available_timezones

from rotina.model.errors import InvalidError, did_you_mean

_LOCALTIME = "/etc/localtime"
_UTC_NAMES = ("utc", "gmt", "z")
_LONGEST_NAME = 64
# Some of these are also zone files, but with no summer time or not for the place that people mean.
_ABBREVIATIONS = {
    "America/New_York": "et est edt eastern",
    "America/Chicago": "ct cst cdt central",
    "America/Denver": "mt mst mdt mountain",
    "America/Los_Angeles": "pt pst pdt pacific",
    "America/Sao_Paulo": "brt brst",
    "Europe/London": "bst",
    "Europe/Lisbon": "wet west",
    "Europe/Paris": "cet cest met",
    "Europe/Athens": "eet eest",
    "Asia/Kolkata": "ist",
    "Asia/Tokyo": "jst",
    "Australia/Sydney": "aest aedt",
    "Pacific/Honolulu": "hst",
}


def local_zone() -> str:
    """The computer's zone at this moment. Nothing is cached, so it follows a laptop that travels."""
    setting = os.environ.get("TZ", _LOCALTIME).removeprefix(":")
    name = _zone_of_file(setting) if setting.startswith("/") else _zone_of_setting(setting)
    if name is None:
        raise InvalidError(
            f"Cannot tell this computer's time zone from '{setting}'. "
            "Set TZ to a name such as Europe/Lisbon, or pass --tz."
        )
    return name


def zone_named(text: str) -> str:
    """The zone's proper name, from that name in any letter case or from its city alone."""
    typed = text.strip().replace(" ", "_")
    folded = typed.casefold()
    if folded in _UTC_NAMES:
        return "UTC"
    for example, abbreviations in _ABBREVIATIONS.items():
        if folded in abbreviations.split():
            raise InvalidError(
                f"'{typed}' is ambiguous as a time zone: it does not say whose summer time applies. "
                f"Name a place, such as {example}."
            )
    # Where the file system ignores letter case, a wrongly cased name loads too.
    if "/" in typed and typed.istitle() and _exists(typed):
        return typed
    return _look_up(typed[:_LONGEST_NAME])


def _look_up(typed: str) -> str:
    from unicodedata import combining, normalize

    folded = "".join(letter for letter in normalize("NFKD", typed.casefold()) if not combining(letter))
    names = sorted(available_timezones() - {"localtime", "Factory"})
    for name in names:
        if name.casefold() == folded:
            return name
    if re.fullmatch(r"(utc|gmt)?[+-][\d:]+", folded):
        raise InvalidError(
            f"'{typed}' is an offset, which says nothing of summer time. "
            "Name a place, such as America/Sao_Paulo, or use UTC."
        )
    cities = {name.rpartition("/")[2].casefold(): name for name in names if name.count("/") == 1}
    places = [name for name in names if name.casefold().endswith(f"/{folded}")]
    if len(places) == 1:
        return places[0]
    hint = f" Did you mean {' or '.join(places)}?" if places else ""
    hint = hint or did_you_mean(typed, names if "/" in typed else map(str.title, cities))
    raise InvalidError(f"'{typed}' is not a time zone.{hint} Use an IANA name, such as Europe/Lisbon.")


def _exists(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _zone_of_setting(setting: str) -> str | None:
    if not setting:
        return "UTC"
    if _exists(setting):
        return setting
    # POSIX spells a fixed offset as BRT3 or <-03>3, with the same inverted sign as the Etc zones.
    fixed = re.fullmatch(r"(?:[A-Za-z]{3,}|<[^>]+>)([+-]?\d\d?)(?::00){0,2}", setting)
    if fixed and _exists(name := f"Etc/GMT{int(fixed[1]):+d}"):
        return name
    return None


def _zone_of_file(path: str) -> str | None:
    if not os.path.exists(path):
        return "UTC"  # as the C library reads it
    # One link first: the name that was chosen may itself be a link to another place's file.
    for target in (os.readlink(path) if os.path.islink(path) else path, os.path.realpath(path)):
        named = re.search(r"/zoneinfo[^/]*/(?:posix/|right/)?(.+)", target)
        if named and _exists(named[1]):
            return named[1]
    return _zone_in_system_settings() if path == _LOCALTIME else None


def _zone_in_system_settings() -> str | None:
    import tzlocal

    try:
        tzlocal.reload_localzone()
        name = tzlocal.get_localzone_name()
    except (LookupError, ValueError, OSError):
        return None
    return name if name and _exists(name) else None
