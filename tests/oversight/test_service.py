"""No unit here reaches a real service manager: stand-ins come first on the PATH, and the homes are temporary."""

import os
import plistlib
import stat
import subprocess
from pathlib import Path

import pytest

from rotina.model.errors import InvalidError, RefusedError
from rotina.oversight.units import launcher
from rotina.service import installation, oversight, scheduler
from tests.support.cli import Rotina
from tests.support.receivers import stand_in
from tests.support.waiting import eventually

ODD = "my 100%h $HOME ${x} 'é\" \\ &<"
# Starts the scheduler's unit as the real one would: from its file, and with next to no environment.
SYSTEMCTL = r"""
import os, re, subprocess
verb, unit = sys.argv[2], sys.argv[-1]
if verb == "start" and re.fullmatch(r"rotina(-[0-9a-f]{8})?\.service", unit):
    line = re.search("ExecStart=(.*)", open(f"{os.environ['HOME']}/.config/systemd/user/{unit}").read())[1]
    words = [word.replace("%%", "%").replace("$$", "$") for word in re.findall('"(.*?)"', line)]
    argv = [re.sub(r"\\x(..)", lambda found: chr(int(found[1], 16)), word) for word in words]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen(argv, env={"PATH": "/usr/bin:/bin", "MANAGED": "yes"}, start_new_session=True, **quiet)
"""


@pytest.fixture
def rotina(root):
    command = Rotina(root / ODD, PATH=f"{root}/bin:/usr/bin:/bin")
    command.systemctl = stand_in(root / "bin", "systemctl", SYSTEMCTL)
    stand_in(root / "bin", "loginctl", "print('Linger=no')")
    yield command
    command.close()


def orders(calls):
    return [(call[1], call[-1][15:]) for call in calls if call[1] in ("start", "stop")]


def service_check(rotina):
    return next(check for check in oversight.doctor(rotina.context) if check.check == "service")


def test_systemd_accepts_the_units_and_reads_an_odd_path_back(rotina, root):
    done = rotina.json("service", "install", "--no-start", "--web", "--deadline", "2h", "--exchange", "a b")
    assert not rotina.systemctl()
    assert [Path(file).name[15:] for file in done["files"]] == [
        *(".service", "-watchdog.service", "-watchdog.timer", "-web.service")
    ]
    environment = {"HOME": str(rotina.user_home), "XDG_RUNTIME_DIR": str(root), "PATH": "/usr/bin:/bin"}
    command = ["systemd-analyze", "--user", "--generators=no", "verify", *(Path(file).name for file in done["files"])]
    settings = {"cwd": Path(done["files"][0]).parent, "capture_output": True, "text": True}
    verified = subprocess.run(command, env=environment, **settings)
    assert (verified.returncode, verified.stdout, verified.stderr) == (0, "", "")
    dump = subprocess.run(command, env={**environment, "SYSTEMD_LOG_LEVEL": "debug"}, **settings).stdout
    lines = {line.split("Command Line: ")[1] for line in dump.splitlines() if "service.sh" in line}
    # The dump quotes for a shell, and `$$` becomes `$` only when the command is started.
    read = [subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True) for line in lines]
    script = launcher.path_of(rotina.context.home)
    assert sorted(text.replace("$$", "$").splitlines() for text in read) == [
        ["/bin/sh", script, "serve"],
        ["/bin/sh", script, "watchdog", "--deadline=2h", f"--exchange={rotina.project}/a b"],
        ["/bin/sh", script, "web", "--no-open"],
    ]
    assert "KillMode: process" in dump


def test_launchd_files_parse_and_are_loaded(rotina, root):
    launchctl = stand_in(root / "bin", "launchctl", "sys.exit(sys.argv[1] == 'print' and 'local.' in sys.argv[2])")
    (rotina.home / "config.toml").write_text('shutdown_grace = "2m"')
    rotina.add("busy", command="sleep 600")
    rotina.start("busy")
    eventually(lambda: rotina.history()[0].state == "running")

    done = installation.install(rotina.context, manager_name="launchd")

    serve, watch = (plistlib.loads(Path(file).read_bytes()) for file in done.files)
    assert serve["ProgramArguments"] == ["/bin/sh", launcher.path_of(rotina.context.home), "serve"]
    assert (serve["KeepAlive"], serve["ExitTimeOut"]) == ({"SuccessfulExit": False}, 150)
    assert serve["AbandonProcessGroup"]
    assert len(watch["StartCalendarInterval"]) == 6
    assert [Path(file).stem for file in done.files] == [serve["Label"], watch["Label"]]
    assert [call for call in launchctl() if call[0] != "print"] == [["bootstrap", f"gui/{os.getuid()}", done.files[1]]]
    assert "left alone" in done.notes[0]
    assert rotina.history()[0].state == "running"


def test_the_service_runs_tasks_from_a_bare_environment_and_can_be_stopped_and_removed(rotina, root):
    (root / "bin/tool").write_text("#!/bin/sh\necho found $MANAGED\n")
    (root / "bin/tool").chmod(0o755)
    assert "No service" in " ".join(rotina.add("later", command="true", when="daily at 9").notes)
    scheduler.start(rotina.context)
    unmanaged = rotina.scheduler_pid

    installed = rotina("service", "install")
    assert "loginctl enable-linger" in installed.stderr
    assert orders(rotina.systemctl())[-2:] == [("start", "-watchdog.timer"), ("start", ".service")]
    assert rotina.scheduler_pid != unmanaged
    assert not rotina.add("t", command="tool", pass_env="MANAGED", when="daily at 9").notes
    assert rotina.run("t").summary == "found yes"
    assert "Scheduler started" in (rotina.home / "scheduler.log").read_text()
    assert [check.status for check in oversight.doctor(rotina.context, "t") if check.check == "environment"] == ["ok"]
    subprocess.run(["/bin/sh", launcher.path_of(rotina.context.home), "watchdog"], env={}, check=True)
    assert (rotina.home / "watchdog.log").read_text() == "Nothing is overdue.\n"

    rotina("service", "stop")
    assert orders(rotina.systemctl())[-1] == ("stop", ".service")
    assert scheduler.ensure(rotina.context).startswith("Started")
    assert orders(rotina.systemctl())[-1] == ("start", ".service")

    rotina("service", "uninstall")
    assert scheduler.state(rotina.context) == "stopped"
    assert not scheduler.status(rotina.context).service_installed
    assert not list(rotina.user_home.rglob("rotina*"))
    assert installation.uninstall(rotina.context) == []


def test_homes_have_units_of_their_own_and_secrets_stay_out_of_them(rotina, root):
    other = Rotina(root / "other", HOME=str(rotina.user_home), PATH=rotina.environment["PATH"])
    context = rotina.context
    rotina.environment.update(ROTINA_DATABASE_URL="postgresql://ana:s3cret@db/x", OPENAI_API_KEY="sk-dummy")
    first, second = (
        installation.install(context, web=True, start=False),
        installation.install(other.context, start=False),
    )
    other.close()
    assert not set(first.files) & set(second.files)
    assert not any("s3cret" in Path(file).read_text() for file in first.files)
    script = Path(launcher.path_of(context.home))
    assert "s3cret" in script.read_text()
    assert "sk-dummy" not in script.read_text()
    assert stat.S_IMODE(script.stat().st_mode) == 0o700

    installation.install(context, start=False)
    assert [os.path.exists(file) for file in first.files] == [True, True, True, False]


def test_with_no_service_manager_it_says_what_to_do_instead(rotina, root):
    stand_in(root / "bin", "systemctl", "sys.exit('Failed to connect to bus')")
    with pytest.raises(InvalidError):
        installation.install(rotina.context, deadline="60")
    with pytest.raises(RefusedError, match=r"(?s)no systemd here.*Failed to connect to bus.*@reboot /bin/sh .*100\\%h"):
        installation.install(rotina.context)
    assert not scheduler.status(rotina.context).service_installed
    assert "service install" in service_check(rotina).fix
    assert installation.uninstall(rotina.context)


def test_doctor_tries_the_installed_service(rotina, root):
    installation.install(rotina.context, start=False)
    assert "enable-linger" in service_check(rotina).fix
    stand_in(root / "bin", "loginctl", "print('Linger=yes')")
    assert service_check(rotina).status == "ok"
    script = Path(launcher.path_of(rotina.context.home))
    script.write_text(script.read_text().replace("\nexec /", "\nexec /moved/"))
    assert (service_check(rotina).status, service_check(rotina).fix) == ("problem", "`rotina service install` again.")
