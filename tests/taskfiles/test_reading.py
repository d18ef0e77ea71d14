import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from rotina.model.errors import InvalidError
from rotina.model.options import read_values
from rotina.taskfiles.taskfile import read_task_file, write_task_file

CLEAN = "---\nwhen: daily at 9:00\nno-project: true\non: start\nenv:\n  - A=1\n---\nOne.\n\nTwo.\n"
fuzzed = settings(
    derandomize=True, deadline=None, max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def read(tmp_path):
    def read_as_saved(content, name="t.md"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_task_file(str(tmp_path / name))

    return read_as_saved


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("---\n", "---  \n\n").rstrip(),
        CLEAN.replace("when:", "When :").replace("no-project: true", "No Project: YES"),
        CLEAN.replace("no-project", "no_project").replace("on: start", "on: [start]  # at boot"),
        CLEAN.replace("  - A=1", "  A: 1").replace("on: start", "on: 'start'\nmodel: null"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    found = read(text)
    assert found.name == "t"
    assert {field: value for field, value in found.values.items() if value} == {
        "when": "daily at 9:00",
        "no_project": True,
        "on": ("start",),
        "env": ("A=1",),
        "prompt": "One.\n\nTwo.",
    }


@pytest.mark.parametrize("when", ["*/5 * * * *", "@daily", "* 9 * * 1#2", "0 9 * * 1#2"])
@pytest.mark.parametrize("after", ["", "  # often"])
def test_cron_needs_no_quotes(read, when, after):
    assert read(f"---\nwhen: {when}{after}\n---\n").values["when"] == when


def test_the_name_is_the_files_unless_it_says_another(read):
    assert read(CLEAN, "relato\u0301rio.md").name == "relatório"
    assert read("---\nName: other\n---\nHi").name == "other"


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("wen: daily at 9", 3, "Did you mean 'when'"),
        ("agent: codex", 3, "set twice"),
        ("Agent: codex", 3, "set twice, first on line 2"),
        ("timeout: 10", 3, "ambiguous without a unit"),
        ("if:", 3, "empty"),
        ("if: ! test -f done", 3, "single quotes"),
        ("if: [ -f x ] && true", 3, "single quotes"),
        ("check: echo a: b", 3, "single quotes"),
        ('check: grep "a # b" x', 3, "drops all from the #"),
        ("prompt: Restock shelf #12", 3, "drops all from the #"),
        ("check: 'open\nmodel: x\n", 3, "not valid YAML"),
        ("when:daily\nmodel: x", 3, "not valid YAML"),
        ("env:\n\t- A=1", 4, "not tabs"),
        ("allow: &a [x, x]\ndeny: [*a, *a]", 3, "alias"),
        ("allow: " + "[" * 100_000, 3, "nest"),
        ("allow: [[[[[[x]]]]]]", 3, "nested too deeply"),
        ("model: é\ncheck: a\x01b", 4, "control character"),
        ("model: [a, b]", 3, "expected text"),
        ("command: ls\n---\n\nA note.", 6, "line 3 already gives a command"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_named_with_its_line(read, header, line, cause):
    with pytest.raises(InvalidError, match=rf"t\.md, line {line}: .*{cause}"):
        read(f"---\nagent: claude\n{header}\n---\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# Title\n" + CLEAN, "no front matter"),
        ("---\nwhen: daily at 9\nHi", "never ends"),
        ("---\nwhen:daily at 9\n---\n", "space after the colon"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "x" * 2**20, "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_task_file_is_refused(read, content, cause):
    with pytest.raises(InvalidError, match=cause):
        read(content)


PIECES = [*"\n\r\t #:-'\"\\!&*[]{}|>%@,?a1é\x1b\x85\u2028\ufeff😀", "---", "\n---\n", "\n...\n", "null", "\nwhen: *"]
awkward = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@fuzzed
@given(awkward.filter(str.strip))
@example("null")
@example("a\n  \nb \n---\nc")
def test_any_text_survives_being_written_and_read(read, text):
    options = {"prompt": text.strip(), "check": text.strip(), "env": [f"A={text}"], "limit": 3, "network": True}
    assert read(write_task_file("t", options)).values == read_values(options)


@fuzzed
@given(awkward, awkward)
def test_any_front_matter_is_read_or_refused_by_name(read, key, value):
    try:
        outcome = read(f"---\ncheck: {value}\n{key}\n---\n").path
    except InvalidError as error:
        outcome = str(error)
    assert "t.md" in outcome
