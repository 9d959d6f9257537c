"""What a paid tool works with: every search and run that it needs goes through here."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from perplexity_agent.core.clock import Clock
from perplexity_agent.core.errors import Blocked, Error, Interrupted
from perplexity_agent.core.settings import Settings
from perplexity_agent.core.text.jsontext import Json, present, string
from perplexity_agent.core.text.scrub import Scrubber, StreamScrubber
from perplexity_agent.jobs.budget import Budget
from perplexity_agent.jobs.job import Job
from perplexity_agent.jobs.purchase import Receipt
from perplexity_agent.jobs.runs import OnQueued, RunFollower, cancel
from perplexity_agent.jobs.usage import Usage
from perplexity_agent.perplexity import prices
from perplexity_agent.perplexity.client import Client
from perplexity_agent.perplexity.requests import AgentRequest, SearchRequest
from perplexity_agent.perplexity.responses import Run, SearchResults
from perplexity_agent.store.jobs import REUSABLE
from perplexity_agent.store.responses import Responses

_GATED_TOOLS = {"sandbox", "mcp"}


@dataclass
class Buyer:
    """Each purchase has a `step` name that is unique in its job. Under that name it is made only once."""

    job: Job
    settings: Settings
    client: Client
    budget: Budget
    responses: Responses
    scrubber: Scrubber
    clock: Clock
    usage: Usage = field(default_factory=Usage)
    events: list[Json] = field(default_factory=list)
    """Those of every run whose request asked for them."""

    async def search(self, step: str, request: SearchRequest) -> SearchResults:
        receipt = Receipt(self.job, step, self.budget, self.clock, prices.of_search(request), exact=True)

        async def buy() -> Json:
            if receipt.charges:
                self.job.warn("A search that was in flight when the server stopped was sent again.")
            results = await self.client.search(request, receipt)
            return {"reply": results.to_json(), REUSABLE: True}

        try:
            saved = await self._once(receipt, buy)
        finally:
            self.usage.add_estimate(receipt.estimate * len(receipt.charges))
        return SearchResults.parse(saved["reply"])

    async def run(
        self, step: str, request: AgentRequest, *, narrate: bool = True, on_queued: OnQueued | None = None
    ) -> Run:
        """The finished run, completed or incomplete. To `narrate` is to pass on its progress and text."""
        self._admit(request)
        receipt = Receipt(self.job, step, self.budget, self.clock, prices.of_run(request), exact=False)

        async def buy() -> Json:
            follower = RunFollower(
                request, receipt, self.job, self.client, self.responses, self.clock,
                narrate=narrate, on_queued=on_queued,
            )  # fmt: skip
            run = await follower.finish()
            await receipt.settle(run)
            return {"reply": run.body, "events": self._scrubbed(follower.events)}

        try:
            saved = await self._once(receipt, buy)
        except Error as error:
            self.usage.add_estimate(receipt.estimate * len(receipt.charges))
            error.details |= present(response_id=receipt.saved.get("run_id"))
            raise
        finally:
            self.job.parked = False
        run = Run.parse(saved["reply"])
        self.events += saved["events"]
        if isinstance(usage := run.body.get("usage"), dict):
            self.usage.add_reported(
                {name: usage[name] for name in usage if name != "cost" or run.cost is not None}
            )
        if run.cost is None:
            self.usage.add_estimate(receipt.estimate)
        if request.in_background and not request.store:
            self.job.warn("This level runs in the background, so Perplexity stored it despite store: false.")
        run.check()
        return run

    async def stop_runs(self) -> bool:
        """Cancel this job's unfinished runs. True if one had finished after all, and is now saved."""
        saved_one = False
        for step, saved in list(self.job.steps.items()):
            if string(saved, "run_id") and not saved.keys() & {"reply", "error"}:
                receipt = Receipt(self.job, step, self.budget, self.clock, 0, exact=False)
                if run := await cancel(receipt.saved, self.job, self.client, self.clock):
                    await receipt.settle(run)
                    await receipt.note(reply=run.body, events=[])
                    saved_one = True
        return saved_one

    def _admit(self, request: AgentRequest) -> None:
        if gated := sorted(request.tool_types & _GATED_TOOLS - set(self.settings.allow_agent_tools)):
            raise Blocked(
                f"This request would let the model use {' and '.join(gated)}, which is switched off. Leave "
                "out that tool or the level that includes it, or name it in PERPLEXITY_ALLOW_AGENT_TOOLS."
            )

    async def _once(self, receipt: Receipt, buy: Callable[[], Awaitable[Json]]) -> Json:
        """A failure is saved like a reply, so that a resumed job takes the same turns as before."""
        if "error" in receipt.saved:
            raise Error.from_json(receipt.saved["error"])
        if "reply" not in receipt.saved:
            try:
                await receipt.note(**await buy())
            except Interrupted:
                raise
            except Error as error:
                await receipt.note(error=error.to_json())
                raise
        return receipt.saved

    def _scrubbed(self, events: list[Json]) -> list[Json]:
        """Scrub events, including a secret or an escape sequence that is spread over several deltas."""
        deltas = [event for event in events if string(event, "delta")]
        if self.scrubber.text(text := "".join(event["delta"] for event in deltas)) != text:
            stream = StreamScrubber(self.scrubber)
            for event in deltas:
                event["delta"] = stream.feed(event["delta"])
            deltas[-1]["delta"] += stream.flush()
        return list(self.scrubber.json(events))
