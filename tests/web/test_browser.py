"""The page in real Chromium. Any script error, or anything that its security policy had to block, fails a test."""

import http.server
import re
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from rotina.ledger import inbox as stored_inbox
from rotina.ledger import tasks as stored_tasks
from rotina.service import catalog, handoffs, scheduler
from tests.support import claude_rig
from tests.support.model import Answer, Ask, Shell, Write
from tests.support.repositories import make_repository, shell
from tests.support.web import Site, launch_chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def page(chromium):
    context = chromium.new_context(reduced_motion="reduce", viewport={"width": 1024, "height": 640})
    context.set_default_timeout(60_000)
    opened, faults = context.new_page(), []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def neighbour():
    """Another program on loopback. It keeps the headers of what it is sent."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.html.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.html, server.url = [], "", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def sign_in(page, site, address=None):
    page.goto(site.link)
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
    if address:
        page.goto(site.url + address)


def click(within, name, role="button"):
    within.get_by_role(role, name=name, exact=True).click()


def stored_options(rotina, name):
    return stored_tasks.named(rotina.context.db, name).definition.options


def test_a_task_is_created_watched_as_it_runs_and_deleted(page, site, rotina):
    sign_in(page, site)
    click(page, "Schedule your first task", "link")
    page.get_by_label("Run a command").check()
    page.get_by_label("Name", exact=True).fill("steps")
    page.locator("[name=command]").fill("echo first\nuntil test -e go; do sleep 0.05; done; echo second")
    expect(page.locator("[name=project]")).to_have_value(str(rotina.project))
    preview = page.locator("#preview")
    kinds = {"Once": "once on", "Interval": "every 2 hours", "Hourly": "hourly", "Daily": "daily at 09:00"}
    for kind, words in {**kinds, "Weekly": "weekdays at 09:00"}.items():
        page.get_by_label(kind, exact=True).check()
        expect(preview).to_contain_text(words)
    for day in ("Mon", "Tue", "Wed", "Thu"):
        page.get_by_label(day, exact=True).uncheck()
    expect(preview).to_contain_text("Fridays at 09:00")
    page.locator("[name=when]").fill("every blue moon")
    expect(preview).to_contain_text("blue")
    page.locator("[name=when]").fill("dias úteis às 9h")
    page.locator("[name=limit]").fill("2")
    page.get_by_text("Advanced").click()
    page.get_by_label("Time zone").fill("America/Sao_Paulo")
    expect(preview).to_contain_text("America/Sao_Paulo")
    expect(preview.locator("li")).to_have_count(2)
    page.locator("[name=timeout]").fill("30")
    click(page, "Add task")
    expect(page.get_by_role("alert")).to_contain_text("ambiguous without a unit")
    expect(page.locator("[name=timeout]")).to_be_focused()
    page.keyboard.type("m")
    page.keyboard.press("Control+Enter")

    click(page, "Run now")
    log = page.locator("#log")
    expect(log).to_contain_text("first")
    expect(page.locator(".top .pill")).to_have_text("running")
    (rotina.project / "go").touch()
    expect(log).to_contain_text("second")
    expect(page.locator(".top .pill")).to_have_text("succeeded")
    assert (stored_options(rotina, "steps").limit, stored_options(rotina, "steps").timeout) == (2, "30m")

    click(page, "Tasks", "link")
    expect(page.locator(".strip .succeeded")).to_have_count(1)
    page.keyboard.type("/stop")
    expect(page.get_by_text("No task matches")).to_be_visible()
    click(page, "Show them all", "link")
    click(page, "Pause")
    expect(page.locator(".task .pill")).to_have_text("paused")
    click(page, "Delete")
    click(page.get_by_role("dialog"), "Cancel")
    assert catalog.names(rotina.context) == ["steps"]
    click(page, "Delete")
    click(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("No tasks yet")).to_be_visible()


def test_a_real_agent_is_approved_denied_and_answered_and_its_changes_are_kept(page, rotina, model, outside):
    rotina.use_agent(claude_rig, model)
    make_repository(rotina.project)
    rotina.add("asks", prompt="Do the scripted work.")
    command = f"echo '<b>two  words</b>' > {outside}/approved"
    verdict = {
        "verdict": "finding",
        "summary": "It is **done**.",
        "next_step": None,
        "follow_up": None,
        "handoff": None,
    }
    model.script(
        Shell("echo two >> notes.txt"),
        Shell(command, escalate=True),
        Write(outside / "denied", "new line\n"),
        Ask("Which colour?", ("Red", "Blue")),
        Answer(verdict),
    )
    sign_in(page, Site(rotina))
    run = rotina.start("asks")

    expect(page.locator(".request .exact")).to_be_visible()
    assert page.locator(".request .exact").inner_text() == command
    expect(page).to_have_title("(1) Inbox · Rotina")
    page.keyboard.press("j")
    page.keyboard.press("a")
    expect(page.locator(".request .diff .added")).to_have_text("+new line")
    page.get_by_label("What to do instead").fill("Not that file.")
    click(page, "Deny")
    page.goto(f"{page.url.removesuffix('/inbox')}/runs/{run.id}")
    click(page, "Blue")

    expect(page.locator("#summary strong")).to_have_text("done")
    expect(page.locator(".entry.tool").first).to_have_text("echo two >> notes.txt")
    expect(page.locator("main .facts")).to_contain_text(re.compile(r"5,000 in, 250 out\s*Cost\s*\$0\.\d+"))
    assert [path.name for path in outside.iterdir()] == ["approved"]
    assert "Not that file." in model.requests[-1].text
    assert "Blue" in model.tool_results[-1]
    expect(page.locator("#changes .added")).to_have_text("+two")
    click(page, "Keep as a branch")
    expect(page.locator("#worktree .pill")).to_have_text("kept")
    assert shell(rotina.project, f"git show rotina/asks-{run.id}:notes.txt") == "one\ntwo"
    click(page, "Usage", "link")
    expect(page.locator(".bars rect")).to_have_count(1)


def test_problems_are_filtered_and_a_miss_shows_on_the_timeline(page, site, rotina):
    rotina.add("good", command="true")
    rotina.add("bad", command="echo broken; exit 1")
    rotina.add("asleep", command="true", when="every 1h")
    with rotina.context.db.write():
        rotina.context.db.execute("UPDATE tasks SET next_due = next_due - 3.5 * 3600000 WHERE name = 'asleep'")
    for name in ("good", "bad"):
        rotina.run(name)
    sign_in(page, site)

    page.keyboard.type("gh")
    names = page.locator("#runs .name")
    expect(names).to_have_count(3)
    expect(page.locator("#timeline svg .missed rect")).to_be_visible()
    click(page, "Problems", "link")
    expect(names).to_have_text(["bad", "asleep"])
    for name in ("asleep", "bad"):
        page.get_by_label("Task").select_option(name)
        expect(names).to_have_text([name])
        expect(page.get_by_label("Task")).to_have_value(name)
    page.locator("#runs .about").click()
    expect(page.locator("#log")).to_contain_text("broken")
    page.go_back()
    expect(names).to_have_text(["bad"])

    click(page, "Health", "link")
    expect(page.locator("#checks")).to_contain_text("passed")
    page.get_by_label("Task").select_option("good")
    expect(page.locator("#proof .finding")).to_have_count(6)


def test_a_handoff_is_followed_to_its_use(page, site, rotina, root):
    exchange = str(root / "exchange")
    draft = handoffs.Draft(origin="Buyer", recipient="Analyst", ask="What is short?", criterion="Below minimum")
    sent = handoffs.send(rotina.context, draft, exchange)
    rotina.add("analyst", consume="Analyst", exchange=exchange, command="echo 7 bolts")
    sign_in(page, site, "/handoffs")
    expect(page.locator("#Requested")).to_contain_text("What is short?")
    click(page, sent.id, "link")

    rotina.run("analyst")
    expect(page.locator("#answer")).to_contain_text("7 bolts")
    page.get_by_label("What did you do with the answer?").fill("Ordered the bolts.")
    click(page, "Record its use")

    expect(page.locator(".trail b")).to_have_text(["requested", "answered", "used"])
    assert handoffs.show(rotina.context, sent.id, exchange).use.note == "Ordered the bolts."
    click(page.locator("h1"), "Handoffs", "link")
    expect(page.locator("#Closed")).to_contain_text(sent.id)


def test_an_edit_saves_what_was_changed_and_a_template_fills_the_form(page, site, rotina):
    secrets = {"env": ("API_TOKEN=hunter2",), "ping": "http://127.0.0.1:9/hunter2"}
    before = rotina.add("t", command="curl https://me:hunter2@example.org", when="in 2 hours", **secrets)
    sign_in(page, site, "/tasks/t/edit")
    expect(page.locator("#preview li")).to_have_count(1)
    assert "hunter2" not in page.content()
    rotina("edit", "t", "--check", "true")  # meanwhile, elsewhere

    page.get_by_text("Advanced").click()
    page.locator("[name=env]").fill("API_TOKEN=***\nMORE=1\n")
    page.locator("[name=project]").fill("")
    click(page, "Save")

    expect(page.get_by_text("Saved t.")).to_be_visible()
    options, after = stored_options(rotina, "t"), catalog.show(rotina.context, "t")
    assert (options.env, options.ping, options.check) == (("API_TOKEN=hunter2", "MORE=1"), secrets["ping"], "true")
    assert ("hunter2" in options.command, after.next_run, after.kind) == (True, before.next_run, "standalone")

    page.goto(f"{site.url}/new")
    page.get_by_role("link", name="morning-tests").click()
    page.locator("[name=set-command]").fill("npm test")
    click(page, "Continue")
    expect(page.locator("#preview")).to_contain_text("weekdays at 09:00")
    page.locator("[name=agent]").select_option("claude")
    click(page, "Add task")
    expect(page.locator("#about")).to_contain_text("npm test")
    assert stored_options(rotina, "morning-tests").sandbox == "read-only"


def test_other_peoples_text_stays_text_and_fits_a_phone(page, site, rotina, neighbour):
    image = f"{neighbour.url}/pixel.png"
    text = f'**x** "></textarea></pre><img id=planted src={image}><script>alert(1)</script> ![a]({image}) {"w" * 300}'
    (rotina.project / "text").write_text(text)
    rotina.add("loud", command="cat text", env=[f"A={text}"])
    rotina.add("prose", prompt=text, agent="claude")
    run = rotina.run("loud")
    draft = handoffs.Draft(origin="<i>A</i>", recipient="B", ask=text, criterion=text)
    handoffs.answer(rotina.context, sent := handoffs.send(rotina.context, draft).id, text)
    sign_in(page, site)
    page.set_viewport_size({"width": 360, "height": 700})

    texts = ["/inbox", "/history", f"/runs/{run.id}", "/tasks/loud", "/tasks/prose", "/tasks/prose/edit", "/handoffs"]
    for address in [*texts, f"/handoffs/{sent}"]:
        page.goto(site.url + address)
        expect(page.locator("main")).to_contain_text("<script>alert(1)</script>")
        assert page.locator("main :is(img, script, #planted)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
    assert neighbour.heard == []


def test_the_inbox_works_by_keyboard_and_keeps_what_is_typed_as_news_comes(page, site, rotina):
    def post(text):
        with rotina.context.write() as now:
            task = stored_tasks.named(rotina.context.db, "t")
            stored_inbox.post(rotina.context.db, "finding", text, now, task_id=task.id, run_id=run.id)

    rotina.add("t", command="true")
    run = rotina.run("t")
    rotina("edit", "t", "--prompt", "Look.", "--agent", "claude")
    post("one")
    post("two")
    sign_in(page, site)
    texts = page.locator(".report .prose")

    page.keyboard.type("jr")
    reply = page.get_by_label("Reply").filter(visible=True)
    expect(reply).to_be_focused()
    page.keyboard.type("half a thought")
    post("three")
    expect(texts).to_have_text(["three", "two", "one"])
    expect(reply).to_be_focused()
    expect(reply).to_have_value("half a thought")
    page.keyboard.press("Escape")
    for left in (["three", "one"], ["three"]):
        page.keyboard.press("e")
        expect(texts).to_have_text(left)

    scheduler.stop(rotina.context)
    click(page, "Start it")
    expect(page.locator("#warning")).to_have_count(0)
    site.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")


def test_another_program_on_loopback_gets_nothing_and_can_start_nothing(page, site, rotina, neighbour):
    rotina.add("t", command="true")
    sign_in(page, site)
    assert "sign-in" not in page.url
    neighbour.html = f'<form method="post" action="{site.url}/api/tasks/t/run"><button>Go</button></form>'

    page.goto(neighbour.url)
    assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    click(page, "Go")

    expect(page.locator("body")).to_contain_text("no other page may call it")
    assert not [headers for headers in neighbour.heard if headers["Cookie"] or headers["Authorization"]]
    assert rotina.history() == []
    page.goto(site.url)
    click(page, "Sign out")
    expect(page.get_by_text("Sign in from your terminal")).to_be_visible()
    page.goto(site.link)
    expect(page.get_by_text("was already used")).to_be_visible()
    page.goto(site.new_link())
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
