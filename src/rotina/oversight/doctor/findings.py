"""Short ways to say how a check went."""

from rotina.oversight.records import Check


def ok(check: str, text: str) -> Check:
    return Check(check=check, status="ok", text=text)


def warning(check: str, text: str, fix: str) -> Check:
    return Check(check=check, status="warning", text=text, fix=fix)


def problem(check: str, text: str, fix: str) -> Check:
    return Check(check=check, status="problem", text=text, fix=fix)


def from_error(check: str, error: object) -> Check:
    """Rotina's errors give the cause in their first sentence, and then the next step."""
    cause, stop, fix = str(error).partition(". ")
    return problem(check, cause + stop.strip(), fix or "Mend that, and run `rotina doctor` again.")
