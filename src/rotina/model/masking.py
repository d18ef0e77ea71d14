"""Keeps credentials out of what is shown and stored."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

MASK = "***"

_SECRET_NAME = r"(?i)KEY|TOKEN|SECRET|PASS|PWD|CREDENTIAL|AUTH(?!_SOCK|OR\b|OR_)|COOKIE|WEBHOOK|DSN|SENHA"
_URL_CREDENTIALS = r"(?<=://)[^/\s@]++(?=@)"
_SECRET_PARAMETER = r"(?i)(?<=[?&])([\w-]*?(?:key|token|secret|password|signature)=)[^&\s'\"]+"


def is_secret_name(name: str) -> bool:
    return re.search(_SECRET_NAME, name) is not None


def mask_urls(text: str) -> str:
    if "://" not in text:
        return text
    return re.sub(_SECRET_PARAMETER, rf"\1{MASK}", re.sub(_URL_CREDENTIALS, MASK, text))


def mask_address(url: str) -> str:
    """A notification or ping address is a credential as a whole."""
    return f"{url.partition('://')[0]}://{MASK}"


def mask_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Options as `set_values` gives them, fit for a listing or an export."""

    def mask(option: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return [mask(option, each) for each in value]
        if option in ("notify", "ping"):
            return mask_address(value)
        if option == "env" and is_secret_name(name := value.partition("=")[0]):
            return f"{name}={MASK}"
        return mask_urls(value) if isinstance(value, str) else value

    return {option: mask(option, value) for option, value in values.items()}


class Secrets:
    """Masks known values in text, and in a stream whose chunks may split one."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = sorted({value.encode(errors="replace") for value in values}, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._values))) if self._values else None
        self._held = b""

    def mask(self, text: str) -> str:
        return self._replace(text.encode(errors="replace")).decode(errors="replace")

    def stream(self, data: bytes) -> bytes:
        """Holds back an ending that the next chunk could make a secret of."""
        if self._pattern is None:
            return data
        data = self._held + data
        window = range(max(len(data) - len(self._values[0]) + 1, 0), len(data))
        cuts = [at for at in window if self._may_begin(data[at:])]
        for match in self._pattern.finditer(data) if cuts else ():
            if cuts and match.start() < cuts[0]:
                cuts = [at for at in cuts if at >= match.end()]
        cut = cuts[0] if cuts else len(data)
        self._held = data[cut:]
        return self._replace(data[:cut])

    def end_of_stream(self) -> bytes:
        rest, self._held = self._held, b""
        return self._replace(rest)

    def _may_begin(self, tail: bytes) -> bool:
        return any(value.startswith(tail) and value != tail for value in self._values)

    def _replace(self, data: bytes) -> bytes:
        return self._pattern.sub(MASK.encode(), data) if self._pattern else data
