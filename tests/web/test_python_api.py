"""`import rotina`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import rotina as package

DOCS = Path(__file__).parents[2] / "docs" / "python.md"


def python(rotina, program):
    done = subprocess.run(
        [sys.executable, "-c", program], env=rotina.environment, cwd=rotina.project, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_importing_it_loads_nothing_until_it_is_used(rotina):
    program = "import sys; before = {*sys.modules}; import rotina; print({*sys.modules} - before)"
    assert python(rotina, program).stdout == "{'rotina'}\n"
    assert {"connect", "Run", "RotinaError"} <= {*dir(package)}
    assert not hasattr(package, "Nothing")


def test_the_manuals_examples_run_and_it_names_every_method(rotina):
    manual = DOCS.read_text()

    done = python(rotina, "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)))

    assert done.stdout.startswith("succeeded hello\n")
    assert "Started a scheduler" in done.stderr
    assert not [name for name in vars(package.Rotina) if name[0] != "_" and f"`{name}(" not in manual]


def test_it_takes_paths_returns_failed_runs_and_raises_what_is_refused(rotina, outside):
    with package.connect(rotina.home, environment=rotina.environment) as home:
        task = home.add("t", command="pwd; exit 3", project=outside, writable=[outside], if_="true", limit=None)
        assert (task.project, task.options["if"]) == (str(outside), "true")
        run = home.run("t")
        assert (run.state, run.exit_code, home.history(problems=True)) == ("failed", 3, [run])
        assert home.log(run.id)[-1].text == f"{outside}\n"
        assert home.archive(home.inbox()[0].id).archived
        assert "if" not in home.edit("t", if_=None).options
        with pytest.raises(package.NotFoundError, match="Did you mean 't'"):
            home.task("T")
        with pytest.raises(package.InvalidError, match="ambiguous without a unit"):
            home.edit("t", timeout="30")
