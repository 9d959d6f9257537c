"""One purchase's trail in the ledger and in its job's saved steps."""

from typing import Any

from perplexity_agent.core.clock import Clock
from perplexity_agent.core.errors import TimedOut
from perplexity_agent.core.results import Usage
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.jobs.budget import Budget
from perplexity_agent.jobs.job import Job
from perplexity_agent.perplexity.responses import Run


class Purchase:
    """Books each attempt at one paid request.

    Its saved step has `charges` while an attempt may have been billed, `run_id` and `background` once
    Perplexity has named the run, and at the end `reply` or `error`.
    """

    def __init__(
        self, job: Job, step: str, budget: Budget, clock: Clock, estimate: float, *, exact: bool
    ) -> None:
        self.estimate = estimate
        self._job = job
        self._step = step
        self._budget = budget
        self._clock = clock
        self._exact = exact

    @property
    def saved(self) -> Json:
        return self._job.steps.get(self._step) or {}

    @property
    def charges(self) -> list[int]:
        return list(self.saved.get("charges", ()))

    @property
    def estimated(self) -> Usage:
        """The estimates of the attempts that may have been billed."""
        return Usage(cost_usd=self.estimate * len(self.charges), estimated=bool(self.charges))

    async def note(self, **facts: Any) -> None:
        await self._job.save(self._step, {**self.saved, **facts})

    async def open(self) -> None:
        if self._job.stopped_by:
            raise self._job.stopped_by
        if self._clock.now() >= self._job.deadline:
            raise TimedOut("The job is past PERPLEXITY_JOB_TIMEOUT_S, so it buys nothing more. Call again.")
        job = self._job
        charge = await self._budget.reserve(job.caller, job.record.tool, self.estimate, exact=self._exact)
        earlier = self.charges
        try:
            await job.save(self._step, {"charges": [*earlier, charge]}, required=True)
        except Exception:
            job.steps[self._step] = {"charges": earlier}
            await self._budget.settle(charge, None)
            raise

    async def void(self) -> None:
        *kept, last = self.charges
        await self._budget.settle(last, None)
        await self.note(charges=kept)

    async def settle(self, run: Run) -> None:
        if run.cost is not None:
            await self._budget.settle(self.charges[-1], run.cost)
