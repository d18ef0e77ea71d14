"""Readers of other schedulers' files. Each is a module with `read(source) -> list[Job]`, and none writes anything."""

SCHEDULERS = ("codex", "claude", "openclaw", "crontab")
