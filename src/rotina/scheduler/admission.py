"""Decides which queued and answered runs may go, and takes their claims together."""

import functools
import os
from collections.abc import Sequence

from rotina.config import Config
from rotina.execution.budgets import allowances
from rotina.execution.job import Job
from rotina.ledger import claims, events, holds, inbox, outbox, runs
from rotina.ledger.database import Database
from rotina.ledger.holds import StoredHold
from rotina.ledger.runs import ActiveRun
from rotina.ledger.tasks import StoredTask
from rotina.model.instants import spoken
from rotina.model.transcript import Usage
from rotina.scheduler import due


class Admission:
    """Lives for one transaction."""

    def __init__(self, db: Database, config: Config, owner: str, now: int) -> None:
        self._db = db
        self._config = config
        self._owner = owner
        self._now = now
        self._held = claims.held(db)

    def resume_answered(self) -> list[int]:
        resumed = []
        for run, task in runs.answered(self._db, self._owner):
            if self._claim(run, task):
                runs.go_on(self._db, run.id)
                resumed.append(run.id)
        return resumed

    def start_queued(self, routes: Sequence[str]) -> list[Job]:
        jobs, after = [], 0
        while free := self._free_slots():
            agents_too = bool(self._free_agent_slots())
            line = runs.next_in_line(self._db, routes, after=after, agents_too=agents_too, most=len(free))
            for run, task in line:
                after = run.id
                with due.isolated(self._db, task, self._now):
                    if job := self._consider(run, task):
                        jobs.append(job)
            if len(line) < len(free):
                break
        return jobs

    def _consider(self, run: ActiveRun, task: StoredTask) -> Job | None:
        db, options = self._db, task.definition.options
        if task.agent and self._turned_away(run, task, task.agent):
            due.conclude(db, task, self._now)
            return None
        if not self._claim(run, task):
            return None
        runs.start(db, run, task, self._owner, self._now)
        if options.ping:
            outbox.add_ping(db, run.id, "start", options.ping, self._now)
        return Job(run, task, events.take(db, task.id, run.id) if options.on else [])

    def _turned_away(self, run: ActiveRun, task: StoredTask, agent: str) -> bool:
        db, now = self._db, self._now
        hold = self._holds.get(agent)
        # A run by hand is how a person tries whether the agent works again.
        if hold and now < hold.next_try and run.trigger != "manual":
            summary = f"{agent} is held ({hold.reason}) until {spoken(hold.next_try, task.tzinfo)}."
            due.skip(db, run, task, "held", summary, now)
            return True
        for allowance in allowances(db, task, self._config, Usage(), now):
            if allowance.left <= 0:
                summary = f"The task has reached {allowance.name} of {allowance.budget}, and rests until tomorrow."
                due.drop(db, run, task, "skipped", "budget", summary, now, problem=True)
                inbox.post(db, "notice", summary, now, task_id=task.id, run_id=run.id, reason="budget")
                return True
        return False

    def _claim(self, run: ActiveRun, task: StoredTask) -> bool:
        """Take all that the run needs, or nothing."""
        slots = [self._free_slots(), *([self._free_agent_slots()] if task.agent else [])]
        needs = [need for need in self._exclusive_needs(run, task) if self._held.get(need) != run.id]
        if not all(slots) or any(need in self._held for need in needs):
            return False
        needs += [free[0] for free in slots]
        claims.take(self._db, run.id, needs)
        self._held.update(dict.fromkeys(needs, run.id))
        return True

    def _exclusive_needs(self, run: ActiveRun, task: StoredTask) -> list[str]:
        needs = []
        if task.project and not task.parallel:
            is_portable = not task.route.startswith("host:") or task.project.startswith("~")
            project = os.path.realpath(os.path.expanduser(task.project)) if is_portable else task.project
            needs.append(claims.PROJECT + project)
            if task.definition.options.runs_on:
                needs.append(claims.TEAM_PROJECT + task.project.rstrip("/"))
        if task.thread:
            needs.append(claims.CONVERSATION + task.thread)
        if task.agent and run.state == "queued" and task.agent in self._holds:
            needs.append(claims.TRIAL + task.agent)
        return needs

    def _free_slots(self) -> list[str]:
        return self._free(claims.SLOT, self._config.max_runs)

    def _free_agent_slots(self) -> list[str]:
        return self._free(claims.AGENT_SLOT, self._config.max_agent_runs)

    def _free(self, kind: str, most: int) -> list[str]:
        # Counted, not only looked up: slots above a limit that was just lowered may still be in use.
        spare = most - sum(resource.startswith(kind) for resource in self._held)
        return [slot for slot in _slots(kind, most) if slot not in self._held][: max(spare, 0)]

    @functools.cached_property
    def _holds(self) -> dict[str, StoredHold]:
        return holds.here(self._db)


@functools.cache
def _slots(kind: str, most: int) -> list[str]:
    return [f"{kind}{number}" for number in range(1, most + 1)]
