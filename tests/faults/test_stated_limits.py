"""Input past a stated limit is refused by name, in a process too small to hold it."""

import resource
import subprocess

import pytest

from tests.support.cli import PROGRAM

DEEP = "[" * 100_000


def capped(rotina, *args, stdin="/dev/null"):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    with open(stdin) as given:
        settings = {"stdin": given, "cwd": rotina.project, "env": rotina.environment, "preexec_fn": cap}
        return subprocess.run([PROGRAM, *args], capture_output=True, text=True, **settings)


def huge(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.truncate(2**31)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["apply", "huge.md"], "1 MB"),
        (["import", "crontab", "huge.md"], "MB"),
        (["import", "openclaw", "deep.json"], "deeper than 64"),
        (["emit", "e", "--data", "-"], "1 MB"),
        (["emit", "e", "--data", DEEP], "deeper than 64"),
        (["add", "t", "--when", "every 0.5s", "--command", "true"], "second"),
        (["next", "at 9 " * 20_000], "2000 characters"),
    ],
    ids=["task file", "crontab", "deep import", "event", "deep event", "interval", "schedule"],
)
def test_it_is_refused(rotina, args, words):
    huge(rotina.project / "huge.md")
    (rotina.project / "deep.json").write_text(DEEP)
    refused = capped(rotina, *args, stdin="/dev/zero")
    assert (refused.returncode, words in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)


@pytest.mark.parametrize(("write", "words"), [(huge, "10 MB"), (lambda path: path.write_text(DEEP), "deeper than 64")])
def test_a_request_past_a_limit_is_named(rotina, outside, write, words):
    request = outside / "Fila/PED-001/r1/pedido.json"
    request.parent.mkdir(parents=True)
    write(request)
    shown = capped(rotina, "handoff", "show", "PED-001", "--exchange", str(outside))
    assert (words in shown.stdout, "Traceback" in shown.stderr) == (True, False)
