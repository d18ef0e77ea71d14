"""config.toml: the few settings that are not a task's own."""

import functools
import os
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from rotina.home import Home
from rotina.model.errors import InvalidError, did_you_mean
from rotina.model.limits import read_text
from rotina.model.quantities import Budget, parse_budget, parse_duration

Settings = TypeVar("Settings", bound=Struct)


class AgentConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """An Agent Client Protocol agent: how to start it, and its own folders, which stay writable."""

    command: Annotated[list[str], Meta(min_length=1)]
    state: list[str] = []


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    max_runs: Annotated[int, Meta(ge=1, le=1000)] = 8
    max_agent_runs: Annotated[int, Meta(ge=1, le=1000)] = 3
    day_budget: str | list[str] = []
    shutdown_grace: str = "30s"
    notify: str | list[str] = []
    desktop: bool = True
    agents: dict[str, AgentConfig] = {}

    def __post_init__(self) -> None:
        parse_duration(self.shutdown_grace)
        _ = self.day_budgets

    @property
    def day_budgets(self) -> list[Budget]:
        return [parse_budget(text) for text in _listed(self.day_budget)]

    @property
    def notify_urls(self) -> list[str]:
        return _listed(self.notify)


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


_DEFAULTS = Config()


def load_config(home: Home) -> Config:
    return read_settings(home.config_file, Config) or _DEFAULTS


def read_settings(path: str, shape: type[Settings]) -> Settings | None:
    """A TOML file, or None if there is none. One that cannot be read is an error, never the defaults."""
    try:
        try:
            os.lstat(path)
        except FileNotFoundError:
            return None
        stat = os.stat(path)  # a link that leads nowhere is an error too
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
    found: Settings = _parse(path, shape, (stat.st_ino, stat.st_ctime_ns, stat.st_size))
    return found


@functools.lru_cache(maxsize=8)
def _parse(path: str, shape: type[Struct], _version: object) -> Any:
    import tomllib

    text = read_text(path)
    try:
        table = _with_plain_keys(tomllib.loads(text))
        for key in table:
            if key not in shape.__struct_fields__:
                raise InvalidError(f"there is no setting '{key}'.{did_you_mean(key, shape.__struct_fields__)}")
        return msgspec.convert(table, shape, strict=False)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, InvalidError, RecursionError) as error:
        raise InvalidError(f"{path}: {error}") from None


def _with_plain_keys(table: dict[str, Any], *, are_names: bool = False) -> dict[str, Any]:
    """`Max-Runs` is `max_runs`, but an agent's name is kept as it was typed."""
    plain: dict[str, Any] = {}
    for typed, value in table.items():
        key = typed if are_names else typed.lower().replace("-", "_")
        if key in plain:
            raise InvalidError(f"'{typed}' is set twice.")
        plain[key] = _with_plain_keys(value, are_names=key == "agents") if isinstance(value, dict) else value
    return plain
