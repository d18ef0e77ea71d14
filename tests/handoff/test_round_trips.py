"""From a send to a use, through the real command line and scheduler."""

import json
import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from rotina.ledger.exchange import LedgerStore
from rotina.model.errors import RefusedError
from rotina.scheduler import watching
from rotina.scheduler.announcements import Announcer
from rotina.scheduler.exchange_watch import ExchangeWatch
from rotina.service import events, handoffs, runs, scheduler, tasks
from rotina.service.handoffs import Draft
from tests.support.cli import Rotina
from tests.support.exchanges import COUNT, R1, Desk, answer_data
from tests.support.waiting import eventually

PARTIES = ("--from", "Compras", "--to", "Análise")
QUESTION = ("--ask", "Faltas?", "--criterion", "mínimo - saldo")
READ_COUNT = 'tail -n 1 "$ROTINA_REVISION"/insumos/*'


def send(rotina, exchange=None, **more):
    said = {"origin": "Compras", "recipient": "Análise", "ask": "Faltas?", "criterion": "subtrair"} | more
    return handoffs.send(rotina.context, Draft(**said), exchange and str(exchange))


def becomes(rotina, condition, exchange=None, request_id="PED-001"):
    def reached():
        shown = handoffs.show(rotina.context, request_id, exchange and str(exchange))
        return shown.condition == condition and shown

    return eventually(reached)


def idle(rotina):
    return eventually(lambda: (found := rotina.history()) and not any(run.is_active for run in found) and found)


def listed(run):
    return {outcome: ids for outcome, ids in run.poll.items() if ids}


def test_the_stock_example(rotina, root, pytestconfig):
    environment = rotina.environment | {"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"}
    script = pytestconfig.rootpath / "examples" / "stock" / "run"
    done = subprocess.run([script, root / "demo"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    desk = Desk.in_folder(root / "demo" / "exchange")
    first, second = desk.show("PED-001"), desk.show("PED-002")
    assert first.answer.result == [{"item": "bucha", "deficit": 3}, {"item": "dobradiça", "deficit": 5}]
    assert second.answer.result == [{"item": "cabo (m)", "deficit": 19.5}, {"item": "tinta (L)", "deficit": 14.4}]
    assert "verniz (L)" in second.answer.coverage
    assert all(each.answer.limits and "Nothing was bought" in each.use.note for each in (first, second))
    plan = (root / "demo" / "buyer" / "Plano.md").read_text()
    assert plan.index("- [ ] bucha: 3") < plan.index("- [ ] cabo (m): 19.5")


def test_through_the_ledger_on_events_with_a_sandboxed_consumer(rotina):
    (rotina.project / "contagem.csv").write_text(COUNT)
    (rotina.project / "Demanda.md").write_text("aberta")
    sent = rotina("handoff", "send", *PARTIES, *QUESTION, "--input", "contagem.csv", "--demand", "Demanda.md")
    assert "No task here will consume for Análise" in sent.stderr
    assert "No task here will collect for Compras" in sent.stderr

    rotina.add("analyst", consume="análise", on=["request"], command=READ_COUNT, sandbox="read-only")
    rotina.add("planner", collect="Compras", on=["return"], command="cat >> answers.json; echo Planned.")
    scheduler.start(rotina.context)
    used = rotina.json("handoff", "wait", "PED-001", "--until", "used", "--timeout", "1m")
    assert (used["answer"]["result"], used["use"]["note"]) == ("prego,30,20", "Planned.")
    assert [mark["what"] for mark in used["trail"]] == ["requested", "answered", "used"]
    assert json.loads((rotina.project / "answers.json").read_text())["resultado"] == "prego,30,20"
    assert (rotina.project / "Demanda.md").read_text() == "aberta"

    assert send(rotina, id="PED-001", changes="de novo").notes == []
    assert becomes(rotina, "used").revision == 2
    assert [(run.task, run.trigger, listed(run)) for run in idle(rotina)] == 2 * [
        ("planner", "event", {"completed": ["PED-001"]}),
        ("analyst", "event", {"completed": ["PED-001"]}),
    ]
    assert list((rotina.home / "handoffs").glob("*/*")) == []


def test_files_written_by_hand_wake_both_sides_and_the_origin_hears_of_an_impediment(rotina, root):
    desk = Desk.in_folder(root / "troca")
    shared = {"exchange": desk.store.root}
    rotina.add("analyst", consume="Análise", on=["request"], command="echo 3", **shared)
    rotina.add("planner", collect="Compras", on=["return"], command="echo Planned.", **shared)
    scheduler.start(rotina.context)

    desk.ask(insumos=["Insumos/tarde.csv"])
    told = eventually(lambda: [item for item in rotina.inbox() if item.task == "planner"])
    assert "PED-001 impeded: The input Insumos/tarde.csv is missing" in told[0].text
    assert all(run.problem and run.state == "succeeded" for run in idle(rotina))
    desk.write("Insumos/tarde.csv", COUNT)
    becomes(rotina, "used", **shared)

    desk.ask("PED-002", destinatario="Ana")
    desk.write("Fila/PED-002/r1/retorno.json", answer_data("PED-002"))
    becomes(rotina, "used", request_id="PED-002", **shared)
    assert [run.task for run in idle(rotina)].count("analyst") == 2


@pytest.fixture
def watch(rotina, monkeypatch):
    """The scheduler's duty on its own, sweeping five times a second."""
    monkeypatch.setattr(watching, "SWEEP_SECONDS", 0.2)
    duty = ExchangeWatch(rotina.context.home, rotina.context.db)
    yield lambda: duty.attend(rotina.context.now())
    duty.close()


def test_a_folder_that_is_not_there_is_heard_of_and_is_watched_once_it_comes(rotina, root, watch):
    rotina.add("analyst", consume="Análise", on=["request"], command="true", exchange=str(root / "troca"))
    watch()
    assert "not found" in eventually(lambda: events.recent(rotina.context))[0].data["error"]
    Desk.in_folder(root / "elsewhere").ask()
    os.rename(root / "elsewhere", root / "troca")
    assert eventually(lambda: events.recent(rotina.context)[0].data.get("id")) == "PED-001"


@pytest.mark.parametrize("in_folder", [True, False])
def test_a_failed_try_is_repeated_by_a_sweep_and_not_at_once(rotina, root, watch, in_folder):
    context = rotina.context
    desk = Desk.in_folder(root / "troca") if in_folder else Desk(LedgerStore(context.db), root / "scratch")
    rotina.add("analyst", consume="Análise", on=["request"], command="true", exchange=desk.store.root)
    desk.ask()
    desk.consume("")
    Announcer(context.home, context.db, desk.exchange).announce(None)
    assert events.recent(context) == []
    watch()
    assert eventually(lambda: events.recent(context))[0].data["id"] == "PED-001"
    assert desk.consume("").failed == ["PED-001"]
    eventually(lambda: len({event.id.split("/")[2] for event in events.recent(context)}) == 2)


def test_carried_between_two_homes_and_answered_by_a_pasted_reply(rotina, root):
    far = Rotina(root / "far")
    (rotina.project / "contagem.csv").write_text(COUNT)
    send(rotina, inputs=("contagem.csv",))
    rotina("handoff", "pack", "PED-001", "-o", root / "ida.zip")

    there = ("--exchange", far.project / "troca")
    far("handoff", "unpack", root / "ida.zip", *there)
    assert (far.project / "troca" / R1 / "insumos" / "contagem.csv").read_text() == COUNT
    far("handoff", "answer", "ped-001", "-", *there, stdin='Segue:\n```json\n{"resultado": "3\\u001b[2J"}\n```\n')
    back = far.json("handoff", "pack", "PED-001", *there)["file"]

    assert rotina.json("handoff", "unpack", back)["handoffs"][0]["condition"] == "answered"
    rotina("handoff", "use", "PED-001", "--refuse", "--note", "Sem cobertura")
    shown = rotina("handoff", "show", "PED-001").stdout
    assert "Sem cobertura" in shown
    assert "\x1b" not in shown
    assert [each["condition"] for each in rotina.json("handoff", "list")] == ["refused"]
    assert "Did you mean 'PED-001'" in rotina("handoff", "show", "PED-01", expect=1).stderr


def test_a_listing_keeps_unused_answers_in_sight(rotina, root):
    desk = Desk.in_folder(root / "troca")
    for request_id in ("PED-001", "PED-002"):
        desk.ask(request_id)
    desk.consume()
    send(rotina, desk.store.root, id="PED-001", changes="mais")
    desk.consume()
    desk.collect()
    found = handoffs.listing(rotina.context, desk.store.root, most_closed=0)
    assert ([(each.id, each.unused_answers) for each in found.handoffs], found.left_out) == ([("PED-001", [1])], 1)
    assert handoffs.use(rotina.context, "PED-001", "Também", desk.store.root, revision=1).unused_answers == []


def test_a_failed_action_or_check_fails_the_run_and_no_secret_reaches_the_exchange(rotina, root):
    folder = root / "troca"
    (root / "env").write_text("TOKEN=hunter2-hunter2\n")
    command = 'echo "key $TOKEN"; case $ROTINA_REQUEST in PED-001) exit 3;; PED-002) echo wrong;; esac'
    rotina.add(
        "analyst",
        consume="Análise",
        command=command,
        check="! grep wrong",
        exchange=str(folder),
        env_file=str(root / "env"),
    )
    missing = rotina.run("analyst")
    assert (missing.state, missing.reason, "not found" in missing.summary) == ("failed", "queue", True)

    for _ in range(3):
        assert "runs only by hand" in " ".join(send(rotina, folder).notes)
    run = rotina.run("analyst")
    assert (run.state, listed(run)) == ("failed", {"failed": ["PED-001", "PED-002"], "completed": ["PED-003"]})
    assert "PED-001 failed: The command exited with status 3" in run.summary
    assert "PED-002 failed: The --check command" in run.summary
    assert not any(b"hunter2" in path.read_bytes() for path in folder.rglob("*.json"))


@pytest.mark.parametrize(
    ("ending", "sandbox", "outcome"),
    [
        ("crash", "danger-full-access", "indeterminate"),
        ("crash", "read-only", "completed"),
        ("stop", "workspace-write", "indeterminate"),
        ("stop", "read-only", "completed"),
    ],
)
def test_an_attempt_cut_short_waits_for_a_person_unless_it_could_have_no_effect(rotina, root, ending, sandbox, outcome):
    folder = root / "troca"
    command = 'cd "$ROTINA_PARTS"; [ -e begun ] || { touch begun; sleep 600; }; echo 3'
    for name in ("analyst", "second"):
        rotina.add(name, consume="Análise", command=command, sandbox=sandbox, exchange=str(folder), parallel=True)
    send(rotina, folder)
    first = rotina.start("analyst")
    eventually((folder / R1 / "partes" / "begun").exists)
    assert listed(rotina.run("second")) == {"deferred": ["PED-001"]}
    if ending == "crash":
        rotina.kill_scheduler()
        scheduler.start(rotina.context)
    else:
        runs.stop(rotina.context, "analyst")
    rotina.finished(first.id)

    run = rotina.run("analyst")
    assert (listed(run), run.problem) == ({outcome: ["PED-001"]}, outcome == "indeterminate")
    if run.problem:
        assert f"`rotina handoff release PED-001 --exchange {folder}`" in run.summary
        handoffs.release(rotina.context, "PED-001", str(folder))
        assert listed(rotina.run("analyst")) == {"completed": ["PED-001"]}


def test_a_sandboxed_action_cannot_write_the_protocols_files_in_its_own_project(rotina, outside):
    command = 'touch "$ROTINA_PARTS/mine" made; touch "$ROTINA_REVISION/uso.md" 2>/dev/null; echo 3'
    rotina.add("analyst", consume="Análise", command=command, sandbox="workspace-write", exchange="troca")
    send(rotina, "troca")
    assert listed(rotina.run("analyst")) == {"completed": ["PED-001"]}
    assert (rotina.project / "made").exists()
    assert not (rotina.project / "troca" / R1 / "uso.md").exists()

    (rotina.project / "troca").rename(outside / "troca")
    (rotina.project / "troca").symlink_to(outside / "troca")
    assert "has become a link" in rotina.run("analyst").summary


def test_requests_that_beget_requests_stop_at_the_depth_limit(rotina):
    again = f"{sys.executable} -m rotina handoff send --from Compras --to Análise --ask Mais --criterion x"
    rotina.add("analyst", consume="Análise", on=["request"], command="echo 3")
    rotina.add("planner", collect="Compras", on=["return"], command=again)
    send(rotina)
    scheduler.start(rotina.context)
    eventually(lambda: any(item.reason == "depth" for item in rotina.inbox()))
    assert len(idle(rotina)) == 9


def test_an_agent_sends_only_its_own_files_to_exchanges_that_it_was_given(rotina, outside):
    agent = replace(rotina.context, by_agent=True)
    (outside / "secret").write_text("secret")
    (rotina.project / "link").symlink_to(outside / "secret")
    draft = Draft(origin="A", recipient="B", ask="?", criterion="!")
    with pytest.raises(RefusedError, match="only files of its own folder"):
        handoffs.send(agent, replace(draft, inputs=("link",)))
    with pytest.raises(RefusedError, match="only an exchange in its own folder"):
        handoffs.send(agent, draft, str(outside))
    tasks.add(rotina.context, "b", {"consume": "B", "command": "true", "exchange": str(outside)})
    assert handoffs.send(agent, draft, str(outside)).condition == "requested"
    with pytest.raises(RefusedError, match="Only a person"):
        handoffs.release(agent, "PED-001", str(outside))
