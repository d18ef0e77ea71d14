import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rotina.ledger import tasks as stored
from rotina.ledger import watched_files
from rotina.scheduler.globs import Glob
from rotina.service import events, scheduler, tasks
from tests.support.cli import PROGRAM
from tests.support.waiting import eventually
from tests.support.wakeups import ended, held_until, outcomes

FILES = "a.py b.js .env src/c.py src/deep/d.py src/.cache/e.py app/[id]/f.py home/g.py".split()


def write(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def watch(rotina, name, glob, **options):
    """Add a task, and wait until its files have had their first look."""
    context = rotina.context
    rotina.add(name, on=f"file:{glob}", **{"command": "true", **options})
    scheduler.start(context)
    eventually(lambda: watched_files.stamps(context.db, stored.named(context.db, name).id, f"file:{glob}"))


def changes(rotina, name, count):
    """Once there are `count`, and every run that they started has ended."""
    eventually(lambda: len(found := outcomes(rotina, name)) >= count and "pending" not in found)
    last = max(run.finished_at for run in ended(rotina, name, 1))
    # What is written in the instant of a run's end may be the run's.
    eventually(lambda: rotina.context.now() > last.timestamp() * 1000 + 20)
    found = events.recent(rotina.context, name, most=1000)[::-1]
    return [(event.data["change"], event.data["name"]) for event in found]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("*.py", "a"),
        ("./*.{py,js}", "ab"),
        ("**/*.py", "acdf"),
        ("**", "abcdf"),
        ("src", "cd"),
        ("*/", "cdf"),
        ("src/*", "c"),
        ("src/*/?.py", "d"),
        ("src/.*/*", "e"),
        (".env", "."),
        ("app/[id]/*", "f"),
        ("src/../[ab].*", "ab"),
        ("home/*", "g"),
        ("missing/**", ""),
    ],
)
def test_globs_read_as_in_a_shell(tmp_path, typed, expected):
    for name in FILES:
        write(tmp_path / name)
    (tmp_path / "app/circle").symlink_to(tmp_path / "app")
    glob = Glob.of(typed, str(tmp_path), str(tmp_path / "home"))
    found = [Path(path).name[0] for path, _ in glob.files_at(glob.base, pytest.fail)]
    assert "".join(sorted(found)) == expected


def test_files_are_followed_into_folders_that_come_and_go(rotina, outside):
    inbox = rotina.project / "data/inbox"
    watch(rotina, "import", "data/inbox/**/*.csv", command='cat "$ROTINA_EVENTS"')
    write(inbox / "notes.txt")
    write(inbox / "2027/a.csv")
    assert changes(rotina, "import", 1) == [("added", "a.csv")]
    [event] = json.loads(rotina.history()[0].summary)
    assert (event["name"], event["data"]["path"]) == ("file:data/inbox/**/*.csv", str(inbox / "2027/a.csv"))

    write(outside / "saved", "longer")
    (outside / "saved").rename(inbox / "2027/a.csv")  # as editors save
    assert changes(rotina, "import", 2)[1:] == [("modified", "a.csv")]
    (inbox / "2027").rename(outside / "2027")
    assert changes(rotina, "import", 3)[2:] == [("deleted", "a.csv")]
    shutil.rmtree(inbox)
    write(inbox / "b.csv")
    assert changes(rotina, "import", 4)[3:] == [("added", "b.csv")]
    write(inbox / "c\udce7.csv")  # a name that is not UTF-8
    assert changes(rotina, "import", 5)[4:] == [("added", "c?.csv")]
    write(inbox / "d.csv")
    assert changes(rotina, "import", 6)[5:] == [("added", "d.csv")]
    assert [item.kind for item in rotina.inbox()] == ["finding"] * 6


def test_changes_while_nothing_was_watching_are_found_afterwards(new_ledger, rotina):
    rotina.environment.update(new_ledger())
    project, context = rotina.project, rotina.context
    for name in ("same", "edited", "gone"):
        write(project / f"{name}.txt")
    watch(rotina, "t", "*.txt")
    scheduler.stop(context)
    write(project / "edited.txt", "more")
    (project / "gone.txt").unlink()
    rotina.add("late", on="file:*.md", command="true")
    eventually(lambda: context.now() > stored.named(context.db, "late").defined_at + 20)
    write(project / "new.md")
    scheduler.start(context)
    assert changes(rotina, "t", 2) == [("modified", "edited.txt"), ("deleted", "gone.txt")]
    assert changes(rotina, "late", 1) == [("added", "new.md")]
    assert len(rotina.history("t")) == 1

    tasks.pause(context, ["t"])
    rotina.run("late")  # so the scheduler has seen the pause
    write(project / "paused.txt")
    tasks.resume(context, ["t"])
    assert changes(rotina, "t", 3)[2:] == [("added", "paused.txt")]


@pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])
def test_a_tasks_own_writes_do_not_wake_it(rotina, sandbox):
    watch(rotina, "format", "*.txt", command="echo >> a.txt; echo >> made.txt", sandbox=sandbox)
    write(rotina.project / "a.txt")
    assert changes(rotina, "format", 3)[1:] == [("modified", "a.txt"), ("added", "made.txt")]
    assert outcomes(rotina) == ["taken", "kept", "kept"]
    assert len(rotina.history()) == 1


def test_a_change_that_the_run_could_not_have_made_starts_the_next(rotina, outside):
    watch(rotina, "read", "*.txt", command=f"echo begun; {held_until(outside / 'go')}", sandbox="read-only")
    write(rotina.project / "a.txt")
    eventually(lambda: (found := rotina.history()) and rotina.log(found[0].id))
    write(rotina.project / "b.txt")
    eventually(lambda: len(outcomes(rotina)) == 2)
    (outside / "go").touch()
    assert changes(rotina, "read", 2) == [("added", "a.txt"), ("added", "b.txt")]
    assert len(rotina.history()) == 2


@pytest.mark.parametrize("work", ["cat {pipe}", "until [ -e {pipe}.go ]; do sleep 0.005; done"], ids=["asleep", "busy"])
def test_a_change_made_while_the_run_was_not_writing_starts_the_next(rotina, outside, work):
    pipe, numbers = outside / "pipe", itertools.count()
    os.mkfifo(pipe)
    watch(rotina, "t", "*.txt", command=f"echo >> own.txt; [ -e {pipe}.go ] || " + work.format(pipe=pipe))
    write(rotina.project / "first.txt")
    eventually(lambda: outcomes(rotina) == ["taken", "kept"])

    def drop_a_file():
        """Again if need be, since on a loaded machine the samples may be too far apart to tell."""
        count = len(outcomes(rotina))
        write(rotina.project / f"{next(numbers)}.txt", "" if "cat" in work else "text")
        return eventually(lambda: outcomes(rotina)[count:]) == ["pending"]

    eventually(drop_a_file)
    write(outside / "pipe.go")
    if "cat" in work:
        write(pipe)
    eventually(lambda: "pending" not in outcomes(rotina))
    assert [run.trigger for run in ended(rotina, "t", 2)] == ["event", "event"]
    assert outcomes(rotina).count("taken") == next(numbers) + 2


def test_a_watch_past_the_inotify_limit_is_reported_and_kept_up_by_looking(rotina):
    for number in range(5):
        (rotina.project / str(number)).mkdir()
    rotina.add("t", on="file:**/*.csv", command="true")
    rotina.add("many", on="file:" + "{a,b}" * 11, command="true")
    # The limit is that of a user namespace of its own, so nothing else on the machine feels it.
    limited = f"echo 3 > /proc/sys/user/max_inotify_watches && {PROGRAM} service start"
    subprocess.run(["unshare", "--map-root-user", "sh", "-c", limited], env=rotina.environment, check=True)

    eventually(lambda: len(rotina.inbox()) >= 2)

    told = {item.task: item.text for item in rotina.inbox()}
    assert "watch limit reached" in told["t"]
    assert "is not being watched" in told["many"]
    write(rotina.project / "4/a.csv")
    assert changes(rotina, "t", 1) == [("added", "a.csv")]


def test_the_idle_scheduler_has_not_loaded_the_watcher(rotina):
    rotina.add("t", command="true")
    rotina.run("t")
    assert "_rust_notify" not in Path(f"/proc/{rotina.scheduler_pid}/maps").read_text()
    watch(rotina, "w", "*")
    assert "_rust_notify" in Path(f"/proc/{rotina.scheduler_pid}/maps").read_text()
