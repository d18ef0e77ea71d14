"""The command line on a real terminal, and in a pipe."""

import re
import subprocess
from pathlib import Path

import pexpect

from tests.support.cli import PROGRAM


def on_terminal(rotina, *args, **variables):
    environment = {**rotina.environment, "TERM": "xterm", **variables}
    return pexpect.spawn(PROGRAM, list(args), env=environment, dimensions=(24, 70), encoding="utf-8").read()


def test_a_terminal_gets_colour_relative_times_and_rows_that_fit(rotina):
    rotina.add("tests", when="every 2 hours", command="echo " + "word " * 100)
    rotina.run("tests")
    listing, history = on_terminal(rotina, "list"), on_terminal(rotina, "history", NO_COLOR="1")
    assert ("\x1b[32m" in listing, bool(re.search(r"in (2h|1h 5\dm)", listing))) == (True, True)
    assert ("\x1b" in history, max(map(len, history.splitlines())), "…" in history) == (False, 70, True)
    piped = rotina("list").stdout
    assert ("\x1b" in piped, bool(re.search(r"T\d\d:\d\d:\d\d\+00:00", piped))) == (False, True)


def test_what_a_run_printed_cannot_steer_the_terminal(rotina):
    rotina.add("t", command=r"printf 'safe\033]0;title\007\033[2J\rhidden\342\200\256'")
    rotina.run("t")
    for command in (["inbox"], ["history"], ["log", "1"], ["run", "t"], ["inbox", "--json"]):
        shown = on_terminal(rotina, *command, NO_COLOR="1")
        assert ("safe" in shown, "\x1b" in shown, "\x07" in shown, "\rhidden" in shown) == (True, False, False, False)


def test_bash_completes_commands_choices_and_task_names(rotina):
    rotina.add("tests", command="true")
    script = """
        eval "$(rotina completion bash)"
        try() {
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
            _rotina_completion rotina
            echo "${COMPREPLY[@]}"
        }
        try rotina hist; try rotina run te; try rotina add x --sandbox read
    """
    environment = {**rotina.environment, "PATH": f"{Path(PROGRAM).parent}:/usr/bin:/bin"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["history", "tests", "read-only"]


def test_the_help_of_add_begins_with_what_a_newcomer_needs(rotina):
    flags = re.findall(r"^  (--[a-z-]+)", rotina("add", "--help").stdout, re.MULTILINE)
    assert flags[:3] == ["--when", "--prompt", "--command"]


def test_output_to_a_full_disk_is_one_error(rotina):
    with open("/dev/full", "w") as full:
        process = rotina.spawn("list", "--json", stdout=full, stderr=subprocess.PIPE)
    assert process.stderr.read() == "Error: The system refused: No space left on device.\n"
    assert process.wait() == 1
