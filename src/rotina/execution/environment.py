"""A run's environment, built from its task and never inherited from the scheduler."""

import io

from rotina.execution.context import Execution
from rotina.execution.folders import ensure_folder
from rotina.model.errors import RunError
from rotina.model.instants import iso
from rotina.model.limits import read_text
from rotina.model.masking import Secrets, is_secret_name
from rotina.model.variables import harmless_variables

# Masking a shorter value, such as `1` or `true`, would garble the output and hide nothing.
_SHORTEST_NAMED_SECRET = 4
_SHORTEST_SECRET = 8


def build_environment(execution: Execution) -> None:
    options, site = execution.options, execution.site
    base = harmless_variables(site.environment) if options.runs_on else execution.definition.environment
    from_file = read_env_file(execution.path_here(options.env_file)) if options.env_file else {}
    given = dict(assignment.split("=", 1) for assignment in options.env)
    for name in options.pass_env:
        if name == "ROTINA_DATABASE_URL":
            raise RunError(
                "setup", f"--pass-env {name}: no run is given it. With full access, `rotina` finds the ledger without."
            )
        if name not in site.environment:
            raise RunError(
                "setup",
                f"--pass-env {name}: the scheduler has no such variable. Start it where {name} is set, "
                "or use --env-file.",
            )
        given[name] = site.environment[name]
    if from_file or given:
        execution.recorder.secrets = _secrets(from_file, given)
    execution.environment = {**base, **from_file, **given, **_own_variables(execution)}


def _secrets(from_file: dict[str, str], given: dict[str, str]) -> Secrets:
    named = [value for name, value in (*from_file.items(), *given.items()) if is_secret_name(name)]
    return Secrets(
        [value for value in named if len(value) >= _SHORTEST_NAMED_SECRET]
        + [value for value in from_file.values() if len(value) >= _SHORTEST_SECRET]
    )


def _own_variables(execution: Execution) -> dict[str, str]:
    state = execution.home.task_state(execution.task.payer)
    ensure_folder(state)
    execution.writable.append(state)
    own = {"ROTINA_TASK": execution.task.name, "ROTINA_RUN": str(execution.run.id), "ROTINA_STATE": state}
    if execution.home.is_relocated:
        own["ROTINA_HOME"] = execution.home.state
    if execution.run.due_at is not None:
        own["ROTINA_DUE_AT"] = iso(execution.run.due_at, execution.task.tzinfo)
    return own


def read_env_file(path: str) -> dict[str, str]:
    """Values are taken as written: expanding them would bring in the scheduler's own variables."""
    from dotenv.parser import parse_stream

    variables = {}
    for line in parse_stream(io.StringIO(read_text(path))):
        if line.error or (line.key and (line.value is None or "\0" in line.original.string)):
            text = line.original.string
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise RunError("setup", f"{path}, line {number}, is not of the form NAME=VALUE. Mend that line.")
        if line.key and line.value is not None:
            variables[line.key] = line.value
    return variables
