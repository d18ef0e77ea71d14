"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path

GIT_ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


def shell(folder, script):
    """What a person would type in that folder."""
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=GIT_ENVIRONMENT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return os.fsdecode(done.stdout).strip()


def make_repository(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    shell(
        folder,
        """
        git init -q -b main --template=
        git config user.name Owner; git config user.email owner@example.org
        mkdir app; echo one > notes.txt; echo code > app/main.py; printf 'build/\\n.env\\n' > .gitignore
        git add -A; git commit -qm First
        """,
    )
    return folder


def add_remote(repository: Path) -> Path:
    """A bare `origin` that has `main`. Returns someone else's clone of it."""
    shell(
        repository,
        """
        git init -q --bare -b main --template= ../origin.git
        git remote add origin "$(cd ../origin.git; pwd)"; git push -qu origin main
        git clone -q --template= -c user.name=Colleague -c user.email=c@example.org ../origin.git ../colleague
        """,
    )
    return repository.parent / "colleague"


def contents(folder: Path) -> dict[str, bytes]:
    """Every file below a folder, its git directory included."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
