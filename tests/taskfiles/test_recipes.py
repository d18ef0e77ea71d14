"""The manual's recipes, typed as they are printed. The templates' own runs are in test_templates.py."""

import os
import re
import subprocess
from pathlib import Path

from rotina.taskfiles.taskfile import read_task_file
from tests.support import codex_rig
from tests.support.cli import PROGRAM
from tests.support.model import Answer, Shell
from tests.support.repositories import add_remote, make_repository, shell
from tests.support.waiting import eventually

DOCS = Path(__file__).parents[2] / "docs"
FOUND = Answer({"verdict": "finding", "summary": "Done.", "next_step": None, "follow_up": None, "handoff": None})


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_recipes_work(rotina, model):
    project = make_repository(rotina.project)
    shell(project, "echo 'test -f mended' > lint.sh; git add -A; git commit -qm Lint; echo 'ERROR no disk' > app.log")
    add_remote(project)
    rotina.use_agent(codex_rig, model)
    (rotina.user_home / "triage.env").write_text("GH_TOKEN=dummy\n")
    path = f"{rotina.environment['PATH']}:{os.path.dirname(PROGRAM)}"
    typed = "\n".join(blocks("recipes.md", "sh")).replace("rotina add", "add")
    # The machine may have other agents on its PATH.
    script = f'add() {{ rotina add "$@" $(case "$*" in *--command*) ;; *) echo --agent codex ;; esac); }}\n{typed}'
    environment = {**rotina.environment, "PATH": path, "ROTINA_AUTOSTART": "0"}
    done = subprocess.run(["sh", "-ec", script], cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rotina(
        "pause", "errors", "review", "lint", "tests", "dependencies", "deploy", "triage", "analyst", "backup", "disk"
    )

    def succeeds(name):
        return eventually(lambda: [run for run in rotina.history(name) if run.state == "succeeded"])[0]

    assert rotina.run("disk").state == rotina.run("backup").state == "succeeded"
    assert succeeds("check-backup").trigger == "event"
    (project / "incoming/a.csv").write_text("one\ntwo\n")
    assert succeeds("count-rows").summary == "2 incoming/a.csv"
    for name, news in (("errors", "1:ERROR no disk"), ("review", " Lint")):
        model.script(FOUND)
        assert (rotina.run(name).state, rotina.run(name).reason) == ("succeeded", "gate")
        assert news in model.requests[-1].text
    model.script(Shell("touch mended"), FOUND)
    assert rotina.run("lint").state == "succeeded"
    assert "mended" in shell(project.parent / "origin.git", "git log --all --name-only")


def test_the_task_file_in_the_manual_is_one(tmp_path):
    [whole], [quoted] = blocks("task-files.md", "markdown"), blocks("task-files.md", "yaml")
    (tmp_path / "t.md").write_text(whole.replace("---\n", f"---\n{quoted}", 1))
    assert read_task_file(str(tmp_path / "t.md")).values["if_"] == "! test -f done"
