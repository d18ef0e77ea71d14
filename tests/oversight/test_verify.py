import os
import shutil

import pytest

from rotina.model.instants import DAY, SECOND
from rotina.service import events, handoffs, oversight, tasks
from rotina.service.watchdog import watch
from tests.support.exchanges import Desk, receipt_data


def layers(context):
    return {layer.layer: layer for layer in oversight.verify(context, "t")}


def proved(context):
    return {name for name, layer in layers(context).items() if layer.status == "proved"}


def fire(world):
    world.now = round(world.task("t").next_run.timestamp() * 1000) + 2 * SECOND
    world.tick()
    world.finish()


def emit(world, event_id, env="prod"):
    events.emit(world.context, "deploy", {"env": env}, event_id=event_id)
    if world.tick().start:
        world.finish()


@pytest.fixture
def blank(world):
    """A task to which every layer but `used` applies, and of which none is proved."""
    world.add("t", when="daily at 9", on="event:deploy", filter="env=prod")
    os.rmdir(world.project)
    return world


def test_six_layers_in_order(rotina):
    rotina.add("t", command="true")
    shown = rotina.json("verify", "t", expect=1)
    assert [(layer["layer"], layer["status"]) for layer in shown] == [
        ("prepared", "proved"),
        ("manual", "unproved"),
        *((name, "not-applicable") for name in ("configured", "fired", "event", "used")),
    ]
    rotina.run("t")
    assert "Run 1 succeeded by hand" in rotina("verify", "t").stdout


def test_prepared_and_configured_each_stand_alone(blank):
    assert proved(blank.context) == {"configured"}
    assert "has gone" in layers(blank.context)["prepared"].evidence
    tasks.pause(blank.context, ["t"])
    assert proved(blank.context) == set()
    os.mkdir(blank.project)
    assert proved(blank.context) == {"prepared"}


def test_only_a_clean_run_by_hand_proves_manual_and_it_proves_no_more(blank):
    tasks.pause(blank.context, ["t"])
    blank.run("t", state="failed", reason="exit")
    blank.run("t", problems=["A command was denied."])
    assert proved(blank.context) == set()
    blank.run("t")
    assert proved(blank.context) == {"manual"}


def test_only_a_scheduled_success_proves_fired(blank):
    blank.sleep("3h")
    assert "fired" not in proved(blank.context)
    fire(blank)
    tasks.pause(blank.context, ["t"])
    assert proved(blank.context) == {"fired"}
    assert "It started 2s after it was due." in layers(blank.context)["fired"].evidence


def test_event_needs_a_run_a_replay_and_the_filter(blank):
    emit(blank, "a")
    assert "No replay was seen" in layers(blank.context)["event"].evidence
    emit(blank, "a")
    assert proved(blank.context) == {"configured"}
    emit(blank, "b", env="test")
    tasks.pause(blank.context, ["t"])
    assert proved(blank.context) == {"event"}


@pytest.mark.parametrize(
    ("edit", "voided"),
    [
        ({"report": "always", "limit": 50, "when": "every day at 09:00"}, set()),
        ({"when": "daily at 10"}, {"fired"}),
        ({"tz": "Asia/Tokyo"}, {"fired"}),
        ({"filter": "env=staging"}, {"event"}),
        ({"command": "false"}, {"manual", "fired", "event"}),
        ({"env": "A=1"}, {"manual", "fired", "event"}),
    ],
)
def test_an_edit_voids_the_proofs_that_it_touches(blank, edit, voided):
    blank.run("t")
    fire(blank)
    for event_id, env in (("a", "prod"), ("a", "prod"), ("b", "test")):
        emit(blank, event_id, env)
    before = proved(blank.context)
    assert before == {"manual", "configured", "fired", "event"}
    blank.now += SECOND
    blank.edit("t", **edit)
    assert before - proved(blank.context) == voided
    assert all("voids that" in layers(blank.context)[name].evidence for name in voided)


def test_a_consumer_needs_five_trials_by_hand(rotina, root):
    desk = Desk.in_folder(root / "exchange")
    rotina.add("t", command="echo three", consume="Análise", exchange=desk.store.root)

    def unseen():
        rotina.run("t")
        lines = layers(rotina.context)["manual"].evidence.splitlines()
        return [line.partition(":")[0] for line in lines if "not seen" in line]

    assert unseen() == ["new", "repeated", "overlapping", "failing"]
    desk.ask()
    assert unseen() == ["repeated", "overlapping", "failing"]
    assert unseen() == ["overlapping", "failing"]
    desk.ask("PED-002")
    desk.write("Fila/PED-002/r1/recebimento.json", receipt_data("em_andamento", "PED-002"))
    assert unseen() == ["failing"]
    assert "manual" not in proved(rotina.context)
    desk.ask("PED-003", criterio=None)
    assert unseen() == []
    assert proved(rotina.context) == {"prepared", "manual"}


def test_used_needs_an_origins_use_and_a_watchdog(blank):
    desk = Desk.in_folder(blank.root / "exchange")
    blank.edit("t", consume="Análise", exchange=desk.store.root)
    tasks.pause(blank.context, ["t"])
    desk.ask()
    desk.consume(clock=blank.context.now)
    watch(blank.context)
    assert proved(blank.context) == set()

    handoffs.use(blank.context, "PED-001", "Bought three.", desk.store.root)
    assert proved(blank.context) == {"used"}
    blank.now += 2 * DAY
    assert "No watchdog" in layers(blank.context)["used"].evidence
    watch(blank.context)
    blank.edit("t", command="echo other")
    assert "not from the task as it is now" in layers(blank.context)["used"].evidence
    shutil.rmtree(desk.store.root)
    assert "not found" in layers(blank.context)["used"].evidence
