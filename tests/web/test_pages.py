"""What the pages hold, on both databases."""

import re

import pytest

from benchmarks import large_ledger
from rotina.ledger import spend
from rotina.model.instants import DAY
from rotina.model.transcript import Usage
from rotina.service import tasks
from rotina.web import markup
from tests.support.web import Site


@pytest.fixture
def filled(rotina, new_ledger):
    rotina.environment.update(new_ledger(), ROTINA_AUTOSTART="0")
    large_ledger.fill(rotina.context, 60, 3000)
    return Site(rotina)


def walk(site, address, pattern):
    """Every match on this page and on those that follow it."""
    found = []
    while address:
        text = site(f"GET {address}").text
        found += re.findall(pattern, text)
        onward = re.search(r'rel="next" href="(.*?)"', text)
        address = onward and onward[1].replace("&amp;", "&")
    return found


def test_paging_filters_and_sums_agree_with_the_ledger(filled, rotina):
    db, task_rows = rotina.context.db, r'id="task-(.*?)"'
    tasks.pause(rotina.context, ["task-7"])
    with db.write():
        db.execute("UPDATE tasks SET attention = 'Its conversation has gone.' WHERE name = 'task-9'")

    names = walk(filled, "/tasks", task_rows)
    assert (names[0], sorted(names)) == ("task-9", sorted(f"task-{number}" for number in range(60)))
    assert walk(filled, "/tasks?state=paused", task_rows) == ["task-7"]
    assert len(walk(filled, "/tasks?q=SK-5", task_rows)) == 11
    assert walk(filled, "/tasks?q=task_", task_rows) == walk(filled, "/tasks?q=%25%00", task_rows) == []
    strip = walk(filled, "/tasks?q=task-59", r'href="/runs/(\d+)"')
    assert strip == [str(run.id) for run in reversed(rotina.history("task-59", most=14))]
    assert walk(filled, "/history?problems=1", r'id="run-(\d+)"') == [str(r.id) for r in rotina.history(problems=True)]
    assert walk(filled, "/inbox", r'<article id="(i\d+)"') == [item.id for item in rotina.inbox()]
    history = filled("GET /history").text
    assert len(re.findall("<rect ", history)) == 300
    assert "51 more tasks" in history

    for spent in (1.5, 4):  # the second answer has the closed days from memory, and must still count today's
        with db.write():
            spend.record(db, rotina.history("task-1")[0].id, Usage(10, 10, spent), db.now() - DAY)
        cost = sum(each["cost_usd"] for each in filled("GET /api/usage").json)
        assert f"<dd>${cost:,.2f}</dd>" in filled("GET /usage").text
    for address in (
        "/tasks/task-5",
        "/tasks/task-5/edit",
        "/new",
        "/runs/3000",
        "/usage?task=task-5&days=1",
        "/health",
    ):
        assert "No scheduler is running" in filled(f"GET {address}").text


def test_an_empty_home_teaches_and_a_wrong_address_says_why(site):
    for address in ("/inbox", "/tasks", "/history", "/history?problems=1", "/handoffs", "/usage"):
        assert 'class="empty"' in site(f"GET {address}").text
    assert "There is no run 7" in site("GET /runs/7", expect=404).text
    assert "no template" in site("GET /new?template=none", expect=400).text
    assert "Cannot read" in site("GET /handoffs?exchange=/nowhere").text


def test_a_long_log_shows_its_end_first(site, rotina):
    rotina.add("chatty", command="echo the-start; seq 100000; echo the-end")
    run = rotina.run("chatty")
    brief, whole = (site(f"GET /runs/{run.id}{query}").text for query in ("", "?whole=1"))
    assert ("the-start" in brief, "the-end" in brief, "Show it all" in brief) == (False, True, True)
    assert ("the-start" in whole, "Show it all" in whole) == (True, False)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**bold** <b>not</b>", "<strong>bold</strong> &lt;b&gt;not&lt;/b&gt;"),
        ("[x](javascript:alert(1)) [y](/api/tasks)", "<p>[x](javascript:alert(1)) [y](/api/tasks)</p>"),
        ("![x](https://example.org/a.png)", '!<a href="https://example.org/a.png" target="_blank" rel="noopener'),
        ("[error]: disk-full", "[error]: disk-full"),
        ("|a|\n|-:|\n|1|", '<td class="right">1</td>'),
        ("\x1b[31mred\x1b[0m \u202eevil", "<p>red \ufffdevil</p>"),
    ],
)
def test_markdown_can_do_nothing_and_hides_nothing(text, html):
    assert html in markup.markdown(text)


def test_a_commands_output_is_markdown_only_if_it_plainly_is():
    assert "<samp>__init__.py   *.py\n2 * 3</samp>" in markup.output("__init__.py   *.py\n2 * 3")
    assert "<h4>Report</h4>" in markup.output("## Report\n\nAll well.")


def test_a_changed_line_is_never_taken_for_a_diffs_header():
    patch = "diff --git a/x y b/x y\nindex 1..2\n--- a/x y\n+++ b/x y\n@@ -1 +1 @@\n--- old\n+++ new\n"
    lines = [("file", "x y"), ("meta", "@@ -1 +1 @@"), ("removed", "--- old"), ("added", "+++ new")]
    assert list(markup.diff_lines(patch)) == lines
