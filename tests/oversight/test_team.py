"""Several machines on one PostgreSQL ledger."""

from pathlib import Path

import pytest

from rotina.config import Config
from rotina.home import Home
from rotina.ledger import outbox
from rotina.model.instants import HOUR, MINUTE
from rotina.oversight.notify.courier import Courier
from rotina.oversight.notify.targets import Audience, address_news
from rotina.service import events, oversight
from rotina.service.watchdog import watch
from tests.support.receivers import stand_in
from tests.support.world import World


@pytest.fixture
def machines(tmp_path, postgres):
    ledger, worlds = postgres.new_ledger(), []
    for name in ("laptop", "server"):
        home = Home.at(tmp_path / name / "rotina")
        home.create()
        Path(home.host_file).write_text(name)
        worlds.append(World(tmp_path.resolve() / name, **ledger))
    yield worlds
    for world in worlds:
        world.db.close()


def deliver(world, *urls, **environment):
    address_news(world.db, Audience(Config(notify=list(urls)), environment, world.db.host), world.now)
    Courier(world.db, environment, world.context.now).deliver()


def test_news_goes_once_to_a_url_that_one_machine_has_and_to_its_tasks_own_desktop(machines, new_hook, tmp_path):
    (laptop, server), news, pings = machines, new_hook(), new_hook()
    shown = stand_in(tmp_path / "bin", "notify-send")
    desktop = {"PATH": f"{tmp_path}/bin", "DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/bus"}
    server.tick()
    laptop.add("t", ping=pings.ping_url)
    laptop.run("t", verdict="finding", summary="News.")

    deliver(laptop, **desktop)
    deliver(server, news.url, **desktop)
    assert (len(news.received), len(pings.received), shown()) == (1, 2, [])
    deliver(laptop, **desktop)
    assert (len(news.received), len(shown())) == (1, 1)

    server.add("headless", ping=pings.ping_url)
    server.run("headless", verdict="finding", summary="More.")
    pings.reply = (500, "no")
    server.now += 11 * MINUTE
    deliver(laptop, news.url, **desktop)
    deliver(server)
    assert not outbox.waits_for(server.db, "desktop@server")
    assert len(shown()) == 1
    assert [each.state for each in oversight.deliveries(server.context) if each.signal][:2] == ["pending", "failed"]


def test_two_watchdogs_tell_once_and_name_the_missing_worker(machines, hook):
    laptop, server = machines
    laptop.add("gpu", when="in 1 minute", runs_on="gpu", no_project=True)
    laptop.live("1m")
    for world in machines:
        Path(world.context.home.config_file).write_text(f'notify = "{hook.url}"')
        world.now += 2 * HOUR
    assert [[alarm.new for alarm in watch(world.context).alarms] for world in machines] == [[True], [False]]
    assert len(hook.received) == 1

    laptop.scheduler.tick(laptop.now)
    [check] = [each for each in oversight.doctor(server.context, "gpu") if each.check == "worker"]
    assert (check.status, check.fix) == ("problem", "Start one with `rotina worker --label gpu`.")


def test_verify_reads_its_proofs(machines):
    laptop, _ = machines
    laptop.add("t", on="event:deploy")
    laptop.run("t")
    for _ in range(2):
        events.emit(laptop.context, "deploy", event_id="a")
    laptop.tick()
    laptop.finish()
    proved = [layer.layer for layer in oversight.verify(laptop.context, "t") if layer.status == "proved"]
    assert proved == ["prepared", "manual", "configured", "event"]


def test_a_server_that_has_gone_is_the_alarm(rotina, hook, postgres):
    (rotina.home / "config.toml").write_text(f'notify = "{hook.url}"')
    gone = {"ROTINA_DATABASE_URL": postgres.url("gone")}
    assert [alarm["kind"] for alarm in rotina.json("watchdog", env=gone, expect=1)] == ["ledger"]
    [message] = hook.messages
    assert "sesame" not in message["message"]
