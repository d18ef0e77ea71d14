import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rotina.execution.rules import fingerprint, judge
from rotina.execution.shell_words import plain_commands
from rotina.model.permissions import Request

ALLOW = ["npm test", "git status", "git commit -m", "grep", "echo 'a b'"]


def command(line):
    return Request(kind="command", tool="Bash", subject=line)


@pytest.mark.parametrize(
    "line",
    [
        "npm test",
        "  npm \t test -- --watch=false\n",
        "npm test && git status; git status || npm test | grep -c ok",
        "npm test 2>&1 | grep fail",
        "git commit -m 'Fix $(it); really > now'",
        'git commit -m "Correção; feita"',
        "'npm' te\"st\"",
        'echo "a b" c',
    ],
)
def test_allow_covers_a_line_whose_every_part_begins_with_a_rule(line):
    assert judge(command(line), ALLOW, []) is True


@pytest.mark.parametrize(
    "line",
    [
        "",
        ";",
        "npm",
        "npm testing",
        "NPM test",
        "./npm test",
        "'npm test'",
        "echo a b",
        "npm test; rm x",
        "npm test\nrm x",
        "npm test\rrm x",
        "npm test & rm x",
        "npm test |& grep x",
        "npm test | sh",
        "npm test $(rm x)",
        'npm test "$(rm x)"',
        "npm test `rm x`",
        "npm test $HOME",
        "npm test > ~/.bashrc",
        "npm test 2>&1x",
        "npm test < x",
        "npm test <(rm x)",
        "npm test *",
        "npm test {a,b}",
        "npm test =rm",
        "npm test 'unclosed",
        "npm test \\; rm x",
        "npm test # '\nrm x #'",
        "NODE_OPTIONS=x npm test",
        "sudo npm test",
        "sh -c 'npm test'",
        "(npm test)",
    ],
)
def test_allow_does_not_cover_anything_else(line):
    assert judge(command(line), ALLOW, []) is None


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "npm test && git push origin main",
        "true\ngit push",
        "true&git push",
        "/usr/bin/git push",
        "GIT push",
        "A=1 env -i B=2 git push",
        "sudo -u root timeout 5 git push",
        "git -C app --no-pager push",
        "git -C 'a;b' push",
        "git -C $(pwd) push",
        "sh -c 'git push'",
        "bash -lc \"sh -c 'git push'\"",
        "echo $(git push)",
        'echo "`git push`"',
        "cat <(git push)",
        "echo git push | sh",
        "if true; then { git push; }; fi",
        "g''it pu\\sh",
        "$'git' \"push\"",
        "git \\\n push",
        "git${IFS}push",
        "git>/dev/null push",
        "git 2>&1 push>log",
        "sh <<<'git push'",
        "find . -exec git push \\;",
    ],
)
def test_deny_matches_any_part_and_wins(line):
    assert judge(command(line), ["Bash"], ["git push"]) is False


@pytest.mark.parametrize("line", ["git status", "git pushy", "legit push", "git status; echo push", "push git"])
def test_deny_goes_by_whole_words(line):
    assert judge(command(line), [], ["git push"]) is None


def test_a_rule_may_name_a_tool():
    fetch = Request(kind="network", tool="WebFetch", subject="example.org")
    assert judge(fetch, ["WebFetch"], []) is True
    assert judge(fetch, ["WebFetch"], ["WebFetch"]) is False
    assert judge(fetch, ["example.org", "Web"], []) is None
    assert judge(command("rm x > y"), ["Bash"], []) is True
    assert judge(command("rm x"), ["bash"], []) is None


def test_empty_rules_and_questions_get_no_answer():
    assert judge(command("ls"), ["", " ", ";"], ["", " ", ";"]) is None
    question = Request(kind="question", tool="AskUserQuestion", subject="ls")
    assert judge(question, ["AskUserQuestion", "ls"], ["AskUserQuestion"]) is None


def test_a_fingerprint_follows_what_would_be_done_and_not_the_argument_for_it():
    asked = Request(kind="command", tool="Bash", subject="rm a", why="To tidy up.")
    assert fingerprint(asked) == fingerprint(command("rm a"))
    others = [command("rm a b"), command("rm A"), Request(kind="edit", tool="Bash", subject="rm a")]
    assert len({fingerprint(request) for request in [asked, *others]}) == 4


def test_a_long_hostile_line_is_judged():
    for piece in ("'", '"', "1", "> ", "git ", "$(", " "):
        assert judge(command(piece * 30_000), ALLOW, ["git push"]) is None


PIECES = [
    "ok",
    "ok ",
    "; ok ",
    "bad",
    " ",
    "\n",
    ";",
    "&&",
    "|",
    "&",
    "'",
    '"',
    "\\",
    "$(",
    ")",
    "`",
    "#",
    "2>&1",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map(lambda pieces: "ok " + "".join(pieces)))
def test_rules_agree_with_what_a_real_shell_runs(tmp_path_factory, line):
    spies = "ok() { echo @ok >&3; }; bad() { echo @bad >&3; }; command_not_found_handle() { echo @other >&3; }"
    script = f'exec 3>&1 >/dev/null; PATH=/nowhere; {spies}; eval "$1"; wait'
    folder = tmp_path_factory.mktemp("redirections")
    ran = subprocess.run(["bash", "-c", script, "-", line], cwd=folder, capture_output=True, text=True).stdout.split()
    if judge(command(line), ["ok"], []):
        assert set(ran) <= {"@ok"}
        assert len(ran) <= len(plain_commands(line))
    if "@bad" in ran:
        assert judge(command(line), ["ok"], ["bad"]) is False
