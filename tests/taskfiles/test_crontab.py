"""What each job must leave behind was recorded from Debian 12's cron, 3.0pl1-162, running these same lines."""

import os
import pwd
import random

import pytest

from rotina.model.errors import InvalidError
from rotina.service import tasks
from rotina.service.importing import import_tasks

USER = pwd.getpwuid(os.getuid()).pw_name
AS_UNDER_CRON = {
    "cat > 1%one%two": "one\ntwo\n",
    "cat > 2%one%two%": "one\ntwo\n",
    r"cat > 3%a\%b\\%c\d\\e $HOME 'q'" + "\\": r"a%b\%c\d\\e $HOME 'q'" + "\\\n",
    r"printf '[\%s]' 'a\%b' 'c\\d' 'e\f' 'g\\\%h' > 4": r"[a%b][c\d][e\f][g\%h]",
    "cat > 5%": "",
    r"cat > 6; echo x >> 6 \\%in": "in\nx \\\n",
    "cat > 7%%": "\n",
    "cat > 8%trail   ": "trail   \n",
    "echo a > 9 # 50% of it": "a\n",
}
SETTINGS = {
    "A = spaced value  ": "A=spaced value",
    'B="  quoted  "': "B=  quoted",
    "C='single'": "C=single",
    "D=$HOME/x:~/y # no comment": "D=$HOME/x:~/y # no comment",
    'E=""': "E=",
    'I=a"b"': 'I=a"b"',
    'J="it\'s"': "J=it's",
    r"K=a%b\%c": r"K=a%b\%c",
    "LOGNAME=other": f"LOGNAME={USER}",
    "SHELL=/bin/bash": "SHELL=/bin/bash",
    "PATH=/opt:/usr/bin:/bin": "PATH=/opt:/usr/bin:/bin",
}


def imported(desk, text, name="table", **settings):
    return import_tasks(desk.context, "crontab", desk.write(name, text), **settings)


def test_a_line_does_what_it_does_under_debians_cron(desk, outside):
    rotina, look = desk.rotina, "@reboot env > seen; echo $0 >> seen"
    rotina.environment.update(HTTPS_PROXY="http://127.0.0.1:1", ROTINA_AUTOSTART="1")
    table = [*(f"@reboot {line}" for line in AS_UNDER_CRON), look, *SETTINGS, f"HOME={outside}", look]
    for result in imported(desk, "\n".join(table)):
        assert rotina.run(result.name).state == "succeeded"
    assert [(rotina.user_home / digit).read_text() for digit in "123456789"] == list(AS_UNDER_CRON.values())
    plain = {line for line in (rotina.user_home / "seen").read_text().splitlines() if not line.startswith("ROTINA_")}
    assert plain == {
        *(f"HOME={rotina.user_home}", f"PWD={rotina.user_home}", f"LOGNAME={USER}"),
        *("PATH=/usr/bin:/bin", "SHELL=/bin/sh", "LANG=C.UTF-8", "/bin/sh"),
    }
    assert {*SETTINGS.values(), f"HOME={outside}", "/bin/bash"} <= {*(outside / "seen").read_text().splitlines()}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n").replace(" * ", "\t*\t")])
def test_jobs_arrive_paused_with_their_times_and_what_was_left_behind(desk, saved):
    text = """# m h dom mon dow
        MAILTO=ops@example.org
        30 4 * * mon-fri cd /srv && nice -n 5 ./bin/backup.sh --all
        #0 0 * * * switched-off
        MAILTO=""
        CRON_TZ=Asia/Tokyo
        DB_PASSWORD=hunter2
        @daily python3 /opt/backup.py
        @reboot bash -c 'cd /srv; start-it'
        61 * * * * never
    """
    backup, other, boot, bad = results = imported(desk, saved(text))
    assert [result.name for result in results] == ["cron-backup", "cron-backup-2", "cron-start-it", "cron-never"]
    assert [backup.next_runs[0].isoformat(), other.next_runs[0].isoformat()] == [
        *("2031-01-07T04:30:00+00:00", "2031-01-07T00:00:00+09:00"),
    ]
    assert "ops@example.org" in backup.notes[0]
    assert "DB_PASSWORD" in other.notes[1]
    assert "hunter2" not in repr(results)
    options = desk.options(boot.name)
    assert (options.on, options.report, options.timeout) == (("start",), "problems", "none")
    assert options.parallel
    assert options.leave_children
    assert (bad.outcome, bad.source[-7:]) == ("refused", "line 10")
    assert {desk.task(name).state for name in desk.names} == {"paused"}


def test_importing_again_adds_only_what_is_new_or_was_deleted(desk):
    text = "@daily work\n@daily work\nTARGET=b\n@daily work\n"
    assert [result.outcome for result in imported(desk, text, dry_run=True)] == ["imported"] * 3
    assert desk.names == []
    imported(desk, text)
    tasks.edit(desk.context, "cron-work", {"command": "mine", "when": "hourly"})
    tasks.resume(desk.context, ["cron-work"])
    tasks.delete(desk.context, ["cron-work-2"])
    before = desk.task("cron-work")
    again = imported(desk, f"# moved\n@hourly work\n{text}", "copy")
    assert [result.outcome for result in again] == ["imported", "present", "imported", "present"]
    assert desk.task("cron-work") == before
    assert {result.outcome for result in imported(desk, text)} == {"present"}


def test_a_system_table_gives_only_ones_own_jobs(desk):
    text = f"17 * * * *\t{USER}\tcd / && run-parts /etc/cron.hourly\n@daily someone-else work\n"
    desk.write("cron.d/old.disabled", f"@daily {USER} off\n")
    desk.write("cron.d/jobs", text)
    mine, theirs = import_tasks(desk.context, "crontab", "cron.d", dry_run=True)
    assert mine.options["command"] == "cd / && run-parts /etc/cron.hourly"
    assert "runs as someone-else" in theirs.reason
    assert "--system" in imported(desk, text, dry_run=True)[0].reason
    assert imported(desk, text, is_system_table=True)[0].options == mine.options


@pytest.mark.parametrize("line", ["export DRY_RUN=1", 'DRY_RUN="1" # careful'])
def test_a_setting_that_cannot_be_read_stops_the_import(desk, line):
    with pytest.raises(InvalidError, match="table, line 2: "):
        imported(desk, f"@daily a\n{line}\n@daily b\n")
    assert desk.names == []


def test_without_a_path_it_asks_the_crontab_program(desk):
    program = desk.write("bin/crontab", "#!/bin/sh\n[ \"$*\" = -l ] && printf '0 9 * * * report\\n* * * half\\n'\n")
    os.chmod(program, 0o755)
    shown = desk.rotina("import", "crontab", env={"PATH": os.path.dirname(program)}, expect=1).stdout
    for part in ("Imported cron-report", "09:00 UTC", "crontab -e", "crontab -l, line 2", "Imported 1 of 2 jobs"):
        assert part in shown


def test_any_table_is_imported_or_refused_by_name(desk):
    words = [*'* */0 */5 0 7 61 1-5 5-1 mon L @daily @reboot @never % \\% \\ = A= \'B "C" # é \0 echo root'.split(), ""]
    starts = ["", "* * * * * ", "@daily ", "0 9 * ", "CRON_TZ=", "SHELL=", "HOME=", "PATH=", "MAILTO="]
    chance, arrived = random.Random(0), 0
    for _ in range(300):
        lines = [chance.choice(starts) + " ".join(chance.choices(words, k=chance.randrange(5))) for _ in range(2)]
        try:
            arrived += len(imported(desk, "\n".join(lines)))
        except InvalidError as error:
            assert "table" in str(error)  # noqa: PT017
    assert arrived
