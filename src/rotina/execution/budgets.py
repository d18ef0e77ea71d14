"""What a run may still spend, by its own budget and the day's."""

from typing import NamedTuple

from rotina.agents.registry import check_can_hold, reports_cost
from rotina.config import Config
from rotina.ledger import spend
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import RefusedError
from rotina.model.options import Options
from rotina.model.permissions import Permissions
from rotina.model.quantities import Budget, parse_budget
from rotina.model.transcript import Usage


class Allowance(NamedTuple):
    name: str
    budget: Budget
    left: float


def allowances(db: Database, task: StoredTask, config: Config, spent: Usage, now: int) -> list[Allowance]:
    """Each budget that binds the task. The day's figures already include `spent`, once it is recorded."""
    options = task.definition.options
    binding = [("the day's budget for all tasks", budget, spend.today(db, now)) for budget in config.day_budgets]
    if options.day_budget:
        binding.append(("its --day-budget", parse_budget(options.day_budget), spend.today(db, now, task.payer)))
    if options.run_budget:
        binding.append(("its --run-budget", parse_budget(options.run_budget), spent))
    return [Allowance(name, budget, budget.left_after(used)) for name, budget, used in binding]


def check_limits_hold(options: Options, permissions: Permissions, config: Config) -> None:
    """Refuse limits that the task's agent cannot be held to, such as money if it does not say what it costs."""
    agent = options.agent or ""
    check_can_hold(agent, config, permissions)
    if reports_cost(agent, config):
        return
    for typed in filter(None, (options.run_budget, options.day_budget)):
        if parse_budget(typed).unit == "USD":
            raise RefusedError(
                f"{agent} reports no cost, so a budget of {typed} could not be kept. "
                "Give it in tokens, such as '200k tokens'."
            )
    if {budget.unit for budget in config.day_budgets} == {"USD"}:
        raise RefusedError(
            f"{agent} reports no cost, so day_budget in config.toml could not be kept. "
            'Add a cap in tokens beside it: day_budget = ["5 USD", "2m tokens"].'
        )
