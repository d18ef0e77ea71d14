import subprocess
from pathlib import Path

import pytest

from rotina.model.permissions import Confinement
from rotina.processes.supervisor import supervised
from rotina.sandbox import wrap
from rotina.worktrees import changes, commits, loan, worktree
from rotina.worktrees.include import copy_included
from rotina.worktrees.repository import Repository
from tests.support.repositories import GIT_ENVIRONMENT, make_repository, shell


class Bench:
    """Takes worktrees of one project through the steps that a run does."""

    def __init__(self, root, supervisor):
        self.root = root
        self.supervisor = supervisor
        self.project = make_repository(root / "project")
        self.environment = {**GIT_ENVIRONMENT, "HOME": str(root / "user")}

    def start(self, *, project=None, base=None, setup="", hidden=()):
        project = str(project or self.project)
        self.repository = Repository(self.supervisor, self.environment, project)
        self.worktree = worktree.plan(self.repository, project, str(self.root / "worktrees"), "tidy up 1")
        self.base = self.repository.find_base(base, f"{self.worktree.own_refs}base")
        worktree.create(self.repository, self.worktree, self.base)
        self.folder = Path(self.worktree.folder)
        copied = copy_included(self.repository, self.worktree, hidden)
        shell(self.folder, setup)
        self.git = self.worktree.open(self.repository)
        changes.hand_over(self.git, self.worktree, self.base.commit, copied)

    def work(self, script, *, sandboxed=True):
        if not sandboxed:
            return shell(self.folder, script)
        loan.lend(self.repository, self.worktree)
        writable = (self.worktree.top, *loan.writable_paths(self.worktree))
        output = self.confined(script, self.folder, writable, loan.read_only_paths(self.worktree))
        loan.take_back(self.repository, self.worktree)
        return output

    def confined(self, script, folder, writable, read_only):
        (self.root / "tmp").mkdir(exist_ok=True)
        confinement = Confinement(
            sandbox="workspace-write",
            network=False,
            folder=str(folder),
            temporary=str(self.root / "tmp"),
            writable=writable,
            read_only=read_only,
        )
        wrapped = wrap(["/bin/sh", "-ec", script], confinement, self.environment)
        done = subprocess.run(wrapped.argv, cwd=folder, env=wrapped.environment, capture_output=True, close_fds=False)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def changes(self):
        return changes.find_changes(self.git, self.worktree)

    def diff(self):
        tree = commits.snapshot(self.git, self.worktree, self.changes())
        return commits.diff(self.repository, self.base.commit, tree)

    def commit(self):
        return commits.commit_all(self.git, self.worktree, self.changes(), "Tidy up")

    def remove(self, **options):
        worktree.remove(self.repository, self.worktree, **options)


@pytest.fixture
def bench(tmp_path):
    with supervised("The test", 120) as supervisor:
        yield Bench(tmp_path.resolve(), supervisor)
