import base64
import json
import socket
import sys
import threading
import uuid
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from rotina.config import Config
from rotina.ledger import inbox, outbox
from rotina.ledger.schema import open_ledger
from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, MINUTE
from rotina.oversight.notify import sending
from rotina.oversight.notify.courier import Courier
from rotina.oversight.notify.targets import Audience, address_news
from rotina.service import oversight
from tests.support.receivers import MailServer, stand_in
from tests.support.waiting import eventually

HOSTILE = '<b>bold</b> & "quoted" \\n $(id)\r\nBcc: eve@example.test \x1b[31m'


def deliver(world, *urls):
    environment = world.context.environment
    address_news(world.db, Audience(Config(notify=list(urls)), environment, world.db.host), world.now)
    Courier(world.db, environment, world.context.now).deliver()


def post(world, text="News."):
    with world.db.write():
        inbox.post(world.db, "finding", text, world.now)


def states(context):
    return [(each.state, each.attempts) for each in reversed(oversight.deliveries(context, most=1000))]


def signals(hook):
    return [urlsplit(each.path).path.removeprefix("/secret-check") for each in hook.received]


@pytest.fixture
def mail():
    server = MailServer()
    yield server
    server.stop()


def test_a_finding_reaches_webhook_mail_and_desktop_as_text(rotina, root, hook, mail):
    shown = stand_in(root / "bin", "notify-send")
    rotina.environment.update(PATH=f"{root}/bin:/usr/bin:/bin", DBUS_SESSION_BUS_ADDRESS=f"unix:path={root}/bus")
    (rotina.home / "config.toml").write_text(f'notify = ["{hook.url}"]')
    (rotina.project / "said").write_text(HOSTILE)
    rotina.add("disk", command="cat said", notify=[mail.url, hook.url])

    run = rotina.run("disk")
    eventually(lambda: states(rotina.context) == [("sent", 1)] * 3)

    [message], [letter], [arguments] = hook.messages, mail.mails, shown()
    assert message["title"] == letter["Subject"] == "Rotina: disk: finding"
    assert message["message"].startswith('<b>bold</b> & "quoted" \\n $(id)\nBcc: eve@example.test \ufffd[31m')
    assert message["message"].endswith(f"Inbox item i1, run {run.id}.")
    assert letter["Bcc"] is None
    assert not any("<b>" in part.get_content() for part in letter.walk() if part.get_content_type() == "text/html")
    assert "bold" in letter.get_body().get_content()
    assert arguments[:3] == ["--app-name=Rotina", "--", "Rotina: disk: finding"]
    assert arguments[3].startswith('&lt;b&gt;bold&lt;/b&gt; &amp; "quoted" \\\\n $(id)\n')
    listed = rotina("notify", "status").stdout
    assert "json://***#" in listed
    assert "secret-path" not in listed


def test_bad_receivers_delay_nobody_lose_nothing_and_repeat_no_run(rotina, new_hook):
    hanging, dropping, good = new_hook(), new_hook(), new_hook()
    hanging.reply, dropping.reply = "hang", "drop"
    rotina.add("t", command="echo x >> runs; wc -l < runs", notify=[f"{hanging.url}?rto=600", dropping.url, good.url])

    first = rotina.run("t")
    eventually(lambda: hanging.received and dropping.received and good.received)
    second = rotina.run("t")
    eventually(lambda: len(good.received) == 2)
    assert len(hanging.received) == 1
    assert [state for state, _ in states(rotina.context)[:2]] == ["pending", "pending"]

    hanging.reply = dropping.reply = (200, "OK")
    hanging.released.set()
    eventually(lambda: [state for state, _ in states(rotina.context)] == ["sent"] * 6)
    assert [(run.id, run.state) for run in rotina.history()] == [(second.id, "succeeded"), (first.id, "succeeded")]
    assert (rotina.project / "runs").read_text() == "x\nx\n"


def test_with_no_target_nothing_is_started_and_nothing_piles_up(rotina):
    rotina.add("t", command="echo news")
    rotina.run("t")
    eventually(lambda: not outbox.has_pending(rotina.context.db))
    assert not [child for child in psutil.Process(rotina.scheduler_pid).children() if "courier" in child.cmdline()[-1]]
    assert len(rotina.inbox()) == 1
    assert "nowhere to send" in rotina("notify", "test", expect=1).stderr


def test_pings_tell_start_success_and_failure_with_one_uuid_for_each_run(rotina, hook):
    url = hook.ping_url.replace("://", "://ana:p%40ss@") + "/?create=1"
    rotina.add("t", command="echo private; test ! -e broken", ping=url)
    rotina.run("t")
    (rotina.project / "broken").touch()
    rotina.run("t")
    eventually(lambda: len(hook.received) == 4)

    assert signals(hook) == ["/start", "", "/start", "/fail"]
    queries = [parse_qs(urlsplit(each.path).query) for each in hook.received]
    ids = [query["rid"][0] for query in queries]
    assert ids[0] == ids[1] != ids[2] == ids[3] == str(uuid.UUID(ids[3]))
    assert queries[0]["create"] == ["1"]
    assert hook.received[3].body == "Run 2 of t: failed (exit)"
    assert hook.received[0].headers["Authorization"] == f"Basic {base64.b64encode(b'ana:p@ss').decode()}"


@pytest.mark.parametrize("refusal", [(500, "no"), (200, "OK (not found)"), (200, "OK (rate limited)")])
def test_a_ping_waits_for_the_one_before_it(world, hook, refusal):
    world.add("t", ping=hook.ping_url)
    world.run("t")
    hook.reply = refusal
    deliver(world)
    assert states(world.context) == [("pending", 1), ("pending", 0)]

    hook.reply = (200, "OK")
    world.now += MINUTE
    deliver(world)
    assert signals(hook) == ["/start", "/start", ""]
    assert states(world.context) == [("sent", 2), ("sent", 1)]


def test_stale_pings_give_way_to_the_newest(world, hook):
    world.add("t", ping=hook.ping_url)
    for _ in range(3):
        world.run("t")
    hook.reply = (503, "down")
    world.now += 11 * MINUTE
    deliver(world)
    assert [state for state, _ in states(world.context)] == ["failed"] * 5 + ["pending"]
    [notice] = world.inbox()
    assert "Check the --ping URL of 't'" in notice.text


def test_a_receiver_that_stays_down_ends_in_one_notice_and_can_be_sent_to_again(world, new_hook):
    down, good = new_hook(), new_hook()
    down.reply = (500, "no")
    post(world, "One.")
    post(world, "Two.")
    deliver(world, down.url, good.url)
    deliver(world, down.url, good.url)
    assert len(down.received) == 2  # no second try before its time

    for _ in range(40):
        world.now += DAY // 4
        deliver(world, down.url, good.url)
    assert not outbox.has_pending(world.db)
    assert [(item.kind, item.count) for item in world.inbox()] == [("finding", 1), ("finding", 1), ("notice", 2)]
    assert [message["title"] for message in good.messages] == ["Rotina: finding"] * 2 + ["Rotina: notice"]
    assert states(world.context) == [("failed", 12), ("sent", 1)] * 3

    down.reply = (200, "OK")
    assert oversight.retry_deliveries(world.context) == 3
    assert {state for state, _ in states(world.context)} == {"sent"}


def test_an_unusable_url_is_refused_at_save_and_given_up_at_once_in_the_config(world):
    for option, url in (("notify", "nosuch://secret"), ("notify", "tgram://secret"), ("ping", "http://secret:port/")):
        with pytest.raises(InvalidError, match=f"--{option}") as refusal:
            world.add("t", **{option: url})
        assert "secret" not in str(refusal.value)
    post(world)
    deliver(world, "secret-with-no-scheme")
    assert states(world.context) == [("failed", 1)]
    assert "Apprise cannot use ***#" in world.inbox()[-1].text


def test_a_receiver_that_never_answers_is_timed_out(world, hook, monkeypatch):
    monkeypatch.setattr(sending, "PATIENCE_SECONDS", 0.2)
    hook.reply = "hang"
    post(world)
    deliver(world, f"{hook.url}?rto=600")
    [delivery] = oversight.deliveries(world.context)
    assert (delivery.state, delivery.error) == ("pending", "No answer within 0.2 seconds.")


def test_several_couriers_send_each_item_once(world, hook):
    for number in range(15):
        post(world, str(number))
    address_news(world.db, Audience(Config(notify=hook.url), {}, world.db.host), world.now)
    ledgers = [open_ledger(world.context.home, world.context.environment) for _ in range(3)]
    couriers = [threading.Thread(target=Courier(db, {}, world.context.now).deliver) for db in ledgers]
    for courier in couriers:
        courier.start()
    for courier, db in zip(couriers, ledgers, strict=True):
        courier.join()
        db.close()
    assert sorted(int(message["message"].split()[0]) for message in hook.messages) == list(range(15))


def test_what_a_dead_courier_had_claimed_is_sent_later(world, hook):
    post(world)
    address_news(world.db, Audience(Config(notify=hook.url), {}, world.db.host), world.now)
    with world.db.write():
        assert outbox.claim(world.db, outbox.ready(world.db, world.now)[0], world.now, world.now + MINUTE)
    deliver(world)
    assert not hook.received
    world.now += MINUTE
    deliver(world)
    assert states(world.context) == [("sent", 2)]


def test_osascript_gets_the_text_as_arguments_and_never_as_script(tmp_path, monkeypatch):
    shown = stand_in(tmp_path, "osascript")
    monkeypatch.setattr(sys, "platform", "darwin")
    text = '" & (do shell script "id") & "'
    sending.send(sending.Message("Rotina: a\nb", text), "desktop@local", {"PATH": str(tmp_path)})
    [arguments] = shown()
    assert arguments[-2:] == ["Rotina: a b", text]
    assert "shell" not in " ".join(arguments[:-1])


def test_notify_test_says_how_each_target_fared_and_gives_no_address_away(rotina, hook):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"json://ana:secret-word@127.0.0.1:{closed.getsockname()[1]}/secret-path"
        (rotina.home / "config.toml").write_text(f'notify = "{hook.url}"')
        rotina.add("t", command="true", notify=dead)
        done = rotina("notify", "test", "--json", expect=1)
    trials = json.loads(done.stdout)
    assert [(each["source"], each["sent"]) for each in trials] == [("config.toml, address 1", True), ("task t", False)]
    assert "onnection" in trials[1]["error"]
    assert "secret" not in done.stdout + done.stderr
    assert hook.messages[0]["title"] == "Rotina: test"
