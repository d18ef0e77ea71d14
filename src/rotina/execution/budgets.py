"""What a run may still spend, by its own budget and the day's."""

from typing import TYPE_CHECKING, NamedTuple

from rotina.config import Config
from rotina.ledger import spend
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import RefusedError
from rotina.model.options import Options
from rotina.model.quantities import Budget, parse_budget
from rotina.model.transcript import Usage

if TYPE_CHECKING:
    from rotina.agents.contract import Driver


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


def check_countable(options: Options, config: Config, driver: "Driver") -> None:
    """A budget in money cannot hold an agent that does not say what it costs."""
    if driver.reports_cost:
        return
    for typed in filter(None, (options.run_budget, options.day_budget)):
        if parse_budget(typed).unit == "USD":
            raise RefusedError(
                f"{driver.name} reports no cost, so a budget of {typed} could not be kept. "
                "Give it in tokens, such as '200k tokens'."
            )
    if {budget.unit for budget in config.day_budgets} == {"USD"}:
        raise RefusedError(
            f"{driver.name} reports no cost, so day_budget in config.toml could not be kept. "
            'Add a cap in tokens beside it: day_budget = ["5 USD", "2m tokens"].'
        )
