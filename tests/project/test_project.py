"""The project as it ships: the wheel, the docs and the direction of imports."""

import ast
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from scripts.write_reference import PAGE, reference

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src/rotina"
# A package may import only from the layers before its own.
LAYERS = [
    {"model"},
    {"home", "zones", "processes"},
    {"config", "schedules", "sandbox"},
    {"ceiling"},
    {"worktrees"},
    {"agents"},
    {"handoff"},
    {"ledger"},
    {"execution"},
    {"scheduler"},
    {"oversight", "taskfiles", "team"},
    {"service"},
    {"api"},
    {"web", "mcp"},
    {"cli"},
    {"__init__", "__main__"},
]


def test_imports_run_one_way():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    backwards = set()
    for path in SOURCE.rglob("*.py"):
        package = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "rotina":
                for target in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    if target != package and layer[target] >= layer[package]:
                        backwards.add(f"{path.relative_to(SOURCE)} imports {target}")
    assert backwards == set()


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "run scripts/write_reference.py"


def test_links_in_the_docs_lead_somewhere_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]
    links = {(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())}
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
    listed = {link for page, link in links if page == pages[0]}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= listed


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(rotina, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    files = [path for path in SOURCE.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert {str(path.relative_to(SOURCE.parent)) for path in files} <= packed
    rotina.environment["PYTHONPATH"] = str(tmp_path / "site")
    rotina("add", "t", "--command", "cat /proc/$PPID/cmdline")
    assert str(tmp_path / "site") in rotina("run", "t").stdout
