"""Real processes that race for requests, and that are killed at every step."""

import itertools
import json
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.exchanges import R1, outcomes, request_data

PROLOGUE = """
import os, signal, sys
from pathlib import Path
from rotina.handoff.poll import ActionError
from tests.support.exchanges import Desk

shared = Path(sys.argv[1])
desk = Desk.in_folder(shared)

def effect(job):
    with open(shared.parent / "effects", "a") as log:
        log.write(job.request.id + "\\n")
"""
RACER = """
def action(job):
    effect(job)
    if job.request.ask == "flaky" and not (shared / "mended").exists():
        raise ActionError("exit", "Not yet.")
    return "3"

os.fsync = lambda descriptor: None  # a power cut is not what is tested, and 20,000 flushes are slow
print("ready", flush=True)
sys.stdin.read()
print(*desk.consume(action, host=str(os.getpid())).completed)
"""
# Every change that the store makes becomes visible through one of these two calls.
VICTIM = """
left = int(sys.argv[2])

def step():
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)

def with_steps(call):
    def stepping(*arguments, **options):
        step()
        call(*arguments, **options)
        step()
    return stepping

os.link, os.replace = with_steps(os.link), with_steps(os.replace)
getattr(desk, sys.argv[3])(lambda job: with_steps(effect)(job) or "first")
"""


def python(program, *arguments):
    return [sys.executable, "-c", PROLOGUE + program, *map(str, arguments)]


@pytest.fixture(autouse=True)
def importable(monkeypatch, pytestconfig):
    monkeypatch.chdir(pytestconfig.rootpath)


def effects(shared):
    log = shared.parent / "effects"
    lines = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return Counter(lines)


def race(shared):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen(python(RACER, shared), **pipes) for _ in range(8)]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 8
    for racer in racers:
        racer.stdin.close()
    completed = Counter(itertools.chain(*(racer.stdout.read().split() for racer in racers)))
    assert [racer.wait() for racer in racers] == [0] * 8
    return completed


def test_eight_consumers_work_on_each_of_a_thousand_requests_once(folder, shared):
    ids = [f"PED-{n:04}" for n in range(1000)]
    impeded, flaky = ids[1::10], ids[2::10]
    for request_id in ids:
        data = request_data(request_id, insumos=["mended"] if request_id in impeded else [])
        (shared / "Fila" / request_id / "r1").mkdir(parents=True)
        data |= {"contribuicao": "flaky"} if request_id in flaky else {}
        (shared / "Fila" / request_id / "r1" / "pedido.json").write_text(json.dumps(data))

    plain = Counter(set(ids) - {*impeded, *flaky})
    assert race(shared) == plain
    worked = effects(shared)
    assert all(1 <= worked.pop(request_id) <= 3 for request_id in flaky)
    assert worked == plain

    (shared / "mended").touch()
    for request_id in plain:
        (shared / "Fila" / request_id / "r1" / "uso.md").write_text("used")
    for request_id in flaky:
        folder.release(request_id)
    assert race(shared) == effects(shared) == Counter(impeded + flaky)
    for request_id in ids:
        receipt = folder.json(f"Fila/{request_id}/r1/recebimento.json")
        answer = folder.json(f"Fila/{request_id}/r1/retorno.json")
        assert (receipt["situacao"], receipt["tentativa"]) == ("concluido", answer["tentativa"])


@pytest.mark.parametrize("role", ["consume", "collect"])
def test_killed_at_each_step_it_never_answers_twice_loses_an_answer_or_repeats_an_effect(folder, shared, role):
    product = shared / R1 / ("retorno.json" if role == "consume" else "uso.md")
    endings = set()
    for steps in itertools.count():
        folder.store.remove_folder("Fila/PED-001")
        folder.ask()
        if role == "collect":
            folder.consume()
        status = subprocess.run(python(VICTIM, shared, steps, role)).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        had_effect, written = bool(effects(shared)), product.exists() and product.read_bytes()

        folder.jobs.clear()
        found = outcomes(getattr(folder, role)("second", fate="dead"))
        endings.update(found)
        assert had_effect + len(folder.jobs) <= 1
        if written:
            assert product.read_bytes() == written
            assert set(found) <= {"reused"}
        elif "indeterminate" in found:
            folder.release()
            assert getattr(folder, role)("second").completed == ["PED-001"]
        assert folder.json(f"{R1}/recebimento.json")["situacao"] == "concluido"
        assert os.path.exists(product)
    assert endings >= {"completed", "indeterminate"}
