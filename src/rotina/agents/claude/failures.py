"""Tells a failed turn's causes apart."""

from rotina.agents.claude.wire import NAME, Result
from rotina.model.errors import RunError

LOGIN_FIX = "Run `claude auth login`, or give the task a valid ANTHROPIC_API_KEY with --env-file."


def explain(result: Result, cause: str | None, resets_at: int | None) -> RunError:
    """`cause` is Claude Code's own word for the last error from the model's API."""
    said = " ".join(filter(None, (result.result, *result.errors))) or result.subtype
    if result.subtype == "error_max_budget_usd":
        return RunError("budget", f"{NAME} stopped at the budget: {said}. Raise the budget or narrow the task.")
    if cause == "authentication_failed" or result.api_error_status == 401:
        return refused_login(said)
    if said.startswith("Sandbox required"):
        return RunError("setup", f"{NAME} says: {said.partition(' Set sandbox.')[0]}")
    if cause in ("rate_limit", "billing_error"):
        return RunError("usage-limit", f"{NAME} says: {said}", resets_at=resets_at)
    return RunError("agent", f"{NAME} failed: {said}")


def refused_login(said: str) -> RunError:
    return RunError("login", f"{NAME}'s login is missing or was refused ({said}). {LOGIN_FIX}")


def gone(thread: str) -> RunError:
    return RunError(
        "thread-gone",
        f"{NAME} no longer has the conversation {thread}. Give the task another with --thread.",
    )
